#include "tensor/safetensors.h"

#include <ATen/ops/zeros.h>

#include "fuzz/fuzz.h"

namespace pga::fuzz {

std::vector<std::string> make_seeds() {
  return {Safetensors{}.serialize(),
          Safetensors{{{"a", at::zeros({2, 3})}, {"b", at::zeros({}, at::kLong)}}, {{"é", "\n"}}}
              .serialize(),
          Safetensors{{{"empty", at::zeros({0, INT32_MAX, INT32_MAX, 1, 1, 1}, at::kByte)}}}
              .serialize()};
}

void check_input(std::string_view input) {
  const auto file = try_parse([&] { return Safetensors::parse(input); });
  if (!file) return;
  // Serializing reads every byte of every tensor.
  const std::string bytes = file->serialize();
  require(Safetensors::parse(bytes).serialize() == bytes, "a serialized file round-trips");
}

}  // namespace pga::fuzz
