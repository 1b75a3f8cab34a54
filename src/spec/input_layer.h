#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "spec/train_options.h"

namespace pga {

// Returns the backbone spec, with its layer, whose features training reads. `requested` is the
// argument `backbone`, if it was given. Throws if the method cannot use it.
std::string resolve_input_layer(const TrainOptions& options,
                                const std::optional<std::string>& requested,
                                std::string_view default_backbone);

}  // namespace pga
