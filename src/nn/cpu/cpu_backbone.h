#pragma once

#include "nn/backbone.h"

namespace pga::nn {

struct Network;

// int8 if this CPU has instructions that make it faster, or else float32.
Precision select_fastest_cpu_precision();

// Executes a network in tiles of a few rows, each of which passes through a whole block while it is
// in cache. An image's features depend neither on its batch nor on the thread count.
std::unique_ptr<Backbone> make_cpu_backbone(const Network& network, Precision precision);

std::unique_ptr<Backbone> load_cpu_backbone(const Manifest& manifest, Precision precision,
                                            const BackboneSpec& spec = {});

}  // namespace pga::nn
