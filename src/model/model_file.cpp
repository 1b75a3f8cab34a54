#include "model/model_file.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <unordered_set>

#include "common/error.h"
#include "common/text.h"
#include "common/unicode.h"
#include "labels/label.h"
#include "model/metadata_json.h"
#include "tensor/safetensors.h"
#include "tensor/torch_interop.h"

namespace pga::model {
namespace {

constexpr const char* kFormatName = "pg_annotate.model";
constexpr const char* kFormatVersion = "1";

Safetensors parse_safetensors(std::string_view bytes) {
  try {
    return Safetensors::parse(bytes);
  } catch (const Error& error) {
    throw_invalid_model(error.what());
  }
}

Matrix copy_to_matrix(const std::string& name, const at::Tensor& tensor) {
  if (tensor.scalar_type() != at::kFloat || tensor.dim() != 2 || tensor.numel() == 0) {
    throw_invalid_model(
        format_text("tensor {} is not a non-empty float32 matrix", quote_excerpt(name)));
  }
  Matrix matrix(tensor.size(0), tensor.size(1));
  std::memcpy(matrix.get_values().data(), tensor.const_data_ptr(), tensor.nbytes());
  if (!std::ranges::all_of(matrix.get_values(), [](float value) { return std::isfinite(value); })) {
    throw_invalid_model(
        format_text("tensor {} has a value that is not finite", quote_excerpt(name)));
  }
  return matrix;
}

std::string format_dimension(std::optional<size_t> size) {
  return size ? std::to_string(*size) : "any";
}

}  // namespace

ModelFile ModelFile::parse(std::string_view bytes) {
  Safetensors safetensors = parse_safetensors(bytes);
  ModelFile file{.metadata = std::move(safetensors.metadata)};
  if (const std::string& format = file.metadata["format"]; format != kFormatName) {
    throw_invalid_model(format_text(R"(metadata "format" is {}, expected "{}")",
                                    quote_excerpt(format), kFormatName));
  }
  if (const std::string& version = file.get_metadata("version"); version != kFormatVersion) {
    throw_unsupported_model("format version " + quote_excerpt(version));
  }
  // Overlapping tensors would let a small file allocate any amount of memory.
  size_t total_bytes = 0;
  for (const auto& [name, tensor] : safetensors.tensors) {
    total_bytes += tensor.nbytes();
    if (total_bytes > bytes.size()) {
      throw_invalid_model(
          format_text("tensors overlap: they exceed the file size of {} bytes", bytes.size()));
    }
    file.tensors.emplace(name, copy_to_matrix(name, tensor));
  }
  return file;
}

std::string ModelFile::serialize() const {
  Safetensors safetensors{.metadata = metadata};
  safetensors.metadata["format"] = kFormatName;
  safetensors.metadata["version"] = kFormatVersion;
  for (const auto& [name, matrix] : tensors) safetensors.tensors[name] = wrap_as_tensor(matrix);
  return safetensors.serialize();
}

const std::string& ModelFile::get_metadata(const std::string& key) const {
  const auto entry = metadata.find(key);
  if (entry == metadata.end()) throw_invalid_model(format_text(R"(metadata "{}" is missing)", key));
  return entry->second;
}

std::vector<std::string> ModelFile::parse_label_list(const std::string& key) const {
  auto list = parse_json_metadata(
      *this, key, {.max_bytes = SIZE_MAX, .max_depth = 1},
      [](const nlohmann::json& value) { return value.get<std::vector<std::string>>(); });
  if (list.empty()) throw_invalid_model(format_text(R"(metadata "{}" has no labels)", key));
  try {
    labels::check_label_count(list.size());
    std::ranges::for_each(list, labels::check_label);
  } catch (const Error& error) {
    throw_invalid_model(error.what());
  }
  std::unordered_set<std::string> label_keys;
  for (const std::string& label : list) {
    if (!label_keys.insert(labels::make_dotted_key(label)).second) {
      throw_invalid_model(
          format_text(R"(label {} is repeated in metadata "{}")", quote_excerpt(label), key));
    }
  }
  return list;
}

Matrix load_matrix(TensorMap& tensors, const std::string& name, std::optional<size_t> row_count,
                   std::optional<size_t> column_count) {
  auto node = tensors.extract(name);
  if (node.empty()) throw_invalid_model(format_text(R"(tensor "{}" is missing)", name));
  Matrix& matrix = node.mapped();
  if ((row_count && matrix.get_row_count() != *row_count) ||
      (column_count && matrix.get_column_count() != *column_count)) {
    throw_invalid_model(format_text(R"(tensor "{}" has shape {} x {}, expected {} x {})", name,
                                    matrix.get_row_count(), matrix.get_column_count(),
                                    format_dimension(row_count), format_dimension(column_count)));
  }
  return std::move(matrix);
}

std::vector<float> load_vector(TensorMap& tensors, const std::string& name,
                               std::optional<size_t> size) {
  return {std::from_range, load_matrix(tensors, name, 1, size).get_values()};
}

float load_scalar(TensorMap& tensors, const std::string& name) {
  return load_matrix(tensors, name, 1, 1)[0][0];
}

TensorMap extract_prefixed(TensorMap& tensors, std::string_view prefix) {
  TensorMap component;
  for (auto entry = tensors.lower_bound(std::string(prefix));
       entry != tensors.end() && entry->first.starts_with(prefix); entry = tensors.erase(entry)) {
    component[entry->first.substr(prefix.size())] = std::move(entry->second);
  }
  return component;
}

void insert_prefixed(TensorMap& tensors, std::string_view prefix, TensorMap component) {
  for (auto& [name, tensor] : component) tensors[std::string(prefix) + name] = std::move(tensor);
}

int to_checked_integer(float value, int min, int max, const std::string& name) {
  const double exact_value = value;
  if (exact_value < min || exact_value > max || exact_value != std::floor(exact_value)) {
    throw_invalid_model(
        format_text(R"(value {} in tensor "{}" is out of range, expected an integer from {} to {})",
                    value, name, min, max));
  }
  return static_cast<int>(value);
}

void throw_invalid_model(const std::string& cause) {
  throw Error(sqlstate::kInvalidBinaryRepresentation, "invalid model file: " + cause,
              "Export the model again, and pass its bytes unchanged.");
}

void throw_unsupported_model(const std::string& unsupported_feature) {
  throw Error(sqlstate::kFeatureNotSupported,
              "the model uses " + unsupported_feature + ", which this release cannot read",
              "Upgrade pg_annotate to the release that made the model, or train it again.");
}

}  // namespace pga::model
