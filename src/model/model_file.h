#pragma once

// The container format of a model: a safetensors file whose metadata name our format and its
// version, and whose tensors are all finite float32 matrices.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/matrix.h"

namespace pga::model {

using TensorMap = std::map<std::string, Matrix>;

struct ModelFile {
  std::map<std::string, std::string> metadata;
  TensorMap tensors;

  static ModelFile parse(std::string_view bytes);
  std::string serialize() const;

  // Throws if `key` is missing.
  const std::string& get_metadata(const std::string& key) const;

  // Parses a metadata entry that is a non-empty JSON array of distinct, valid labels.
  std::vector<std::string> parse_label_list(const std::string& key) const;
};

// These remove the tensor from `tensors`, so that only unrecognized tensors remain after loading.
// They throw if it is missing or has another shape. A dimension of std::nullopt matches any size.
Matrix load_matrix(TensorMap& tensors, const std::string& name, std::optional<size_t> row_count,
                   std::optional<size_t> column_count);
std::vector<float> load_vector(TensorMap& tensors, const std::string& name,
                               std::optional<size_t> size);
float load_scalar(TensorMap& tensors, const std::string& name);

// Removes the tensors whose names start with `prefix`, and returns them without the prefix.
TensorMap extract_prefixed(TensorMap& tensors, std::string_view prefix);
// The inverse of extract_prefixed.
void insert_prefixed(TensorMap& tensors, std::string_view prefix, TensorMap component);

// Converts a value of the tensor `name`. Throws unless it is an integer from `min` to `max`.
int to_checked_integer(float value, int min, int max, const std::string& name);

[[noreturn]] void throw_invalid_model(const std::string& cause);
// For a file that a later release may have written.
[[noreturn]] void throw_unsupported_model(const std::string& unsupported_feature);

}  // namespace pga::model
