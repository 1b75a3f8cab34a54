#pragma once

#include <ATen/ops/from_blob.h>
#include <gtest/gtest.h>
#include <tbb/task_arena.h>

#include "nn/cpu/cpu_backbone.h"
#include "nn/torch_executor.h"

namespace pga::nn {

inline at::Tensor extract_features(const Backbone& backbone, const at::Tensor& pixels) {
  std::vector<float> rows(pixels.size(0) * backbone.get_feature_count());
  backbone.extract_features({pixels.const_data_ptr<uint8_t>(), pixels.nbytes()}, rows, {});
  return at::from_blob(rows.data(), {pixels.size(0), backbone.get_feature_count()}).clone();
}

// Also expects bit-identical features for the batch's last image alone, on one thread.
inline void expect_match_with_reference(const Network& network, const at::Tensor& pixels) {
  const at::Tensor expected = compute_reference_features(network, pixels);
  for (const auto& [precision, tolerance] :
       {std::pair{Precision::kFloat32, 3e-4}, {Precision::kInt8, 0.04}}) {
    const auto backbone = make_cpu_backbone(network, precision);
    const at::Tensor batch_features = extract_features(*backbone, pixels);
    ASSERT_EQ(batch_features.sizes(), expected.sizes());
    EXPECT_LT(batch_features.sub(expected).norm().div(expected.norm()).item<float>(), tolerance);
    const at::Tensor last_features = tbb::task_arena(1).execute(
        [&] { return extract_features(*backbone, pixels.slice(0, -1)); });
    EXPECT_TRUE(last_features.equal(batch_features.slice(0, -1)));
  }
}

}  // namespace pga::nn
