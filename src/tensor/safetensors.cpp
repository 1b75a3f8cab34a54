#include "tensor/safetensors.h"

#include <ATen/ops/from_blob.h>
#include <c10/util/safe_numerics.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/text.h"

namespace pga {
namespace {

static_assert(std::endian::native == std::endian::little);

using nlohmann::json;

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr int kMaxHeaderDepth = 3;
constexpr size_t kMaxDimensions = 8;
constexpr const char* kMetadataKey = "__metadata__";

struct ElementType {
  std::string_view name;
  at::ScalarType type;
};
constexpr std::array<ElementType, 7> kElementTypes{{{"F32", at::kFloat},
                                                    {"F16", at::kHalf},
                                                    {"BF16", at::kBFloat16},
                                                    {"F64", at::kDouble},
                                                    {"I64", at::kLong},
                                                    {"I32", at::kInt},
                                                    {"U8", at::kByte}}};

[[noreturn]] void throw_malformed(const std::string& cause) {
  throw Error(sqlstate::kInvalidBinaryRepresentation, "not a valid safetensors file: " + cause);
}

bool check_header_value(int depth, json::parse_event_t /*event*/, const json& value) {
  if (depth > kMaxHeaderDepth) {
    throw_malformed(format_text("its header is nested more than {} levels deep", kMaxHeaderDepth));
  }
  // An integer that overflows 64 bits is also parsed as a float.
  if (value.is_number_float()) throw_malformed("its header has a number that is not an integer");
  return true;
}

at::Tensor view_tensor(const json& entry, std::string_view data) {
  const auto element =
      std::ranges::find(kElementTypes, entry.at("dtype").get<std::string>(), &ElementType::name);
  if (element == kElementTypes.end()) throw_malformed("a tensor has an unsupported dtype");
  const auto shape = entry.at("shape").get<std::vector<int64_t>>();
  const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
  if (begin > end || end > data.size()) {
    throw_malformed(format_text("it is truncated: data_offsets [{}, {}] are not within {} bytes",
                                begin, end, data.size()));
  }
  if (shape.size() > kMaxDimensions) {
    throw_malformed(format_text("a tensor has {} dimensions, expected at most {}", shape.size(),
                                kMaxDimensions));
  }
  uint64_t byte_count = c10::elementSize(element->type);
  for (const int64_t extent : shape) {
    // Even an empty tensor has strides, which are products of its other extents.
    if (extent < 0 || extent > INT32_MAX ||
        c10::mul_overflows(byte_count, std::max<uint64_t>(extent, 1), &byte_count) ||
        byte_count > INT64_MAX) {
      throw_malformed(format_text("a tensor's shape is out of range at extent {}", extent));
    }
  }
  if (std::ranges::contains(shape, 0)) byte_count = 0;
  if (byte_count != end - begin) {
    throw_malformed(
        format_text("a tensor has {} bytes, but its shape needs {}", end - begin, byte_count));
  }
  return at::from_blob(const_cast<char*>(data.data() + begin), shape, element->type);
}

}  // namespace

Safetensors Safetensors::parse(std::string_view bytes) {
  uint64_t header_size = 0;
  if (bytes.size() < sizeof header_size) throw_malformed("it is too short");
  std::memcpy(&header_size, bytes.data(), sizeof header_size);
  bytes.remove_prefix(sizeof header_size);
  if (header_size > std::min<uint64_t>(bytes.size(), kMaxHeaderBytes)) {
    throw_malformed("its header is missing or truncated");
  }

  Safetensors file;
  try {
    const json header = json::parse(bytes.substr(0, header_size), check_header_value);
    for (const auto& [name, entry] : header.get_ref<const json::object_t&>()) {
      if (name == kMetadataKey) {
        entry.get_to(file.metadata);
      } else {
        file.tensors.emplace(name, view_tensor(entry, bytes.substr(header_size)));
      }
    }
  } catch (const json::exception&) {
    throw_malformed("its header does not describe tensors");
  }
  return file;
}

std::string Safetensors::serialize() const {
  json header = {{kMetadataKey, metadata}};
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const auto element = std::ranges::find(kElementTypes, tensor.scalar_type(), &ElementType::type);
    TORCH_CHECK(element != kElementTypes.end(), "cannot store the dtype of tensor ", name);
    header[name] = {{"dtype", element->name},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Aligns the data to 8 bytes.

  const uint64_t header_size = text.size();
  std::string bytes(reinterpret_cast<const char*>(&header_size), sizeof header_size);
  bytes.reserve(bytes.size() + text.size() + offset);
  bytes += text;
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor contiguous = tensor.cpu().contiguous();
    bytes.append(static_cast<const char*>(contiguous.const_data_ptr()), contiguous.nbytes());
  }
  return bytes;
}

const at::Tensor& Safetensors::at(const std::string& name) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) throw_malformed("it has no tensor \"" + name + "\"");
  return found->second;
}

}  // namespace pga
