#include "tensor/safetensors.h"

#include <ATen/ops/arange.h>
#include <gtest/gtest.h>

#include "support/expect_error.h"

namespace pga {
namespace {

Safetensors make_sample() {
  return {{{"a", at::arange(6, at::kFloat).view({2, 3}).t()}, {"b", at::arange(2, at::kLong)}},
          {{"key", "value"}}};
}

std::string make_file_with_header(const std::string& header) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + "12345678";
}

TEST(Safetensors, RoundTrips) {
  const std::string bytes = make_sample().serialize();
  const Safetensors parsed = Safetensors::parse(bytes);
  EXPECT_TRUE(parsed.at("a").equal(make_sample().at("a")));
  EXPECT_TRUE(parsed.at("b").equal(make_sample().at("b")));
  EXPECT_EQ(parsed.metadata, make_sample().metadata);
}

TEST(Safetensors, EveryTruncationIsRejected) {
  const std::string bytes = make_sample().serialize();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(fails_with([&] { Safetensors::parse(bytes.substr(0, size)); }, "22P03"));
  }
}

TEST(Safetensors, InvalidHeadersAreRejected) {
  for (const std::string& header : std::initializer_list<std::string>{
           "[]", R"({"a": 1})", R"({"a": )" + std::string(100'000, '['),
           R"({"a": {"dtype": "F32", "shape": [3], "data_offsets": [0, 8]}})",
           R"({"a": {"dtype": "F32", "shape": [-1, -2], "data_offsets": [0, 8]}})",
           R"({"a": {"dtype": "F32", "shape": [2], "data_offsets": [4, 12]}})",
           R"({"a": {"dtype": "F32", "shape": [2.5], "data_offsets": [0, 8]}})",
           R"({"a": {"dtype": "F32", "shape": [2], "data_offsets": [1e30, 8]}})",
           R"({"a": {"dtype": "U8", "shape": [0, 65536, 65536, 65536, 65536],
                     "data_offsets": [0, 0]}})",
           R"({"a": {"dtype": "F8", "shape": [8], "data_offsets": [0, 8]}})",
           R"({"a": {"dtype": "U8", "shape": [65536, 65536, 65536, 65536],
                     "data_offsets": [0, 0]}})"}) {
    EXPECT_TRUE(fails_with([&] { Safetensors::parse(make_file_with_header(header)); }, "22P03"));
  }
}

}  // namespace
}  // namespace pga
