#include "spec/method_registry.h"

#include "common/error.h"
#include "common/text.h"
#include "common/unicode.h"

namespace pga {

MethodId parse_method(std::string_view name) {
  if (const std::optional<MethodId> method = MethodId::find(name)) return *method;
  const auto get_name = [](const MethodDescriptor& descriptor) { return descriptor.name; };
  throw Error(sqlstate::kInvalidParameterValue, "unknown method " + quote_excerpt(name),
              format_text("The methods are: {}.", join_text(kMethodDescriptors, ", ", get_name)));
}

}  // namespace pga
