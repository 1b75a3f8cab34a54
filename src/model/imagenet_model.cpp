#include "model/imagenet_model.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/embedding_bag.h>
#include <ATen/ops/linear.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <memory>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "common/error.h"
#include "common/text.h"
#include "tensor/safetensors.h"
#include "tensor/torch_interop.h"

namespace pga::model {
namespace {

constexpr std::string_view kReinstallHint = "Install pg_annotate and its default backbone again.";

struct LabelTable {
  std::vector<std::string> vocabulary;
  std::vector<std::vector<int>> labels_by_class;
};

LabelTable read_label_table(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) {
    throw Error(sqlstate::kUndefinedFile,
                format_text("cannot read the built-in model's labels from \"{}\"", path.string()),
                std::string(kReinstallHint));
  }
  LabelTable table;
  std::unordered_map<std::string, int> label_indices;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    std::vector<int>& labels = table.labels_by_class.emplace_back();
    for (const auto field : std::views::split(line, '\t') | std::views::drop(1)) {
      const auto [entry, is_new] = label_indices.try_emplace(
          std::string(field.begin(), field.end()), static_cast<int>(label_indices.size()));
      if (is_new) table.vocabulary.push_back(entry->first);
      labels.push_back(entry->second);
    }
  }
  return table;
}

// The classes are mutually exclusive, so the objects in one image share a total probability of 1,
// and a modest score for a group such as `boat` is already good evidence. A single species or make
// is more often confused with similar classes. A group also accumulates probability in proportion
// to its size, as `animal` does for a blank image. The constants were tuned on training rows.
std::vector<float> compute_thresholds(const LabelTable& table) {
  constexpr float kMinGroupSize = 5;
  constexpr float kSpecificLabelThreshold = 0.25F;
  constexpr float kGroupThreshold = 0.12F;
  constexpr float kGroupSizeWeight = 0.75F;

  std::vector<float> group_sizes(table.vocabulary.size());
  for (const int label : std::views::join(table.labels_by_class)) ++group_sizes[label];
  const auto class_count = static_cast<float>(table.labels_by_class.size());
  std::vector<float> thresholds(group_sizes.size());
  std::ranges::transform(group_sizes, thresholds.begin(), [&](float size) {
    return size < kMinGroupSize ? kSpecificLabelThreshold
                                : kGroupThreshold + kGroupSizeWeight * size / class_count;
  });
  return thresholds;
}

// Scales a vector to a norm at which its elements fit in int16, and its dot product with another
// such vector in int32. Returns the dequantization scale.
float quantize_to_int16(std::span<const float> values, std::span<int16_t> quantized) {
  constexpr float kTargetNorm = 32000;
  float squared_norm = 0;
#pragma omp simd reduction(+ : squared_norm)
  // NOLINTNEXTLINE(modernize-loop-convert): GCC vectorizes only a counted loop.
  for (size_t i = 0; i < values.size(); ++i) squared_norm += values[i] * values[i];
  if (!std::isnormal(squared_norm)) {
    std::ranges::fill(quantized, 0);
    return 0;
  }
  const float factor = kTargetNorm / std::sqrt(squared_norm);
#pragma omp simd
  for (size_t i = 0; i < values.size(); ++i) {
    quantized[i] = static_cast<int16_t>(values[i] * factor + std::copysign(0.5F, values[i]));
  }
  return 1 / factor;
}

// Returns a function that sums the matrix rows that each group lists, in a fixed order. A GPU
// assigns each sum to one thread, so groups, of up to thousands of rows, are first summed in
// chunks.
DeviceHead prepare_group_sums(const std::vector<std::vector<int64_t>>& groups, c10::Device device) {
  constexpr size_t kChunkSize = 64;
  std::vector<int64_t> rows;
  std::vector<int64_t> chunk_offsets;
  std::vector<int64_t> chunks;
  std::vector<int64_t> group_offsets;
  for (const std::vector<int64_t>& group : groups) {
    group_offsets.push_back(std::ssize(chunks));
    for (const auto chunk : std::views::chunk(group, kChunkSize)) {
      chunks.push_back(std::ssize(chunks));
      chunk_offsets.push_back(std::ssize(rows));
      rows.append_range(chunk);
    }
  }
  return
      [rows = copy_to_device(device, rows), chunk_offsets = copy_to_device(device, chunk_offsets),
       chunks = copy_to_device(device, chunks),
       group_offsets = copy_to_device(device, group_offsets)](const at::Tensor& matrix) {
        const at::Tensor chunk_sums = std::get<0>(at::embedding_bag(matrix, rows, chunk_offsets));
        return std::get<0>(at::embedding_bag(chunk_sums, chunks, group_offsets));
      };
}

// Scoring is bound by memory bandwidth, so the weights are stored as int16. Integer sums are also
// independent of their order.
class ImagenetHead : public Head {
 public:
  ImagenetHead(const at::Tensor& weights, const at::Tensor& biases, const LabelTable& table)
      : feature_count_(weights.size(1)),
        label_count_(table.vocabulary.size()),
        labels_by_class_(table.labels_by_class),
        weights_(weights.numel()),
        weight_scales_(biases.numel()),
        biases_(biases.numel()) {
    // The tensors may be unaligned, so their bytes are copied before they are read as floats.
    std::memcpy(biases_.data(), biases.const_data_ptr(), biases.nbytes());
    const auto* bytes = static_cast<const char*>(weights.const_data_ptr());
    std::vector<float> row(feature_count_);
    const size_t row_bytes = std::span(row).size_bytes();
    for (size_t c = 0; c < biases_.size(); ++c) {
      std::memcpy(row.data(), bytes + c * row_bytes, row_bytes);
      weight_scales_[c] = quantize_to_int16(row, {&weights_[c * feature_count_], feature_count_});
    }
  }

  int get_feature_count() const override { return static_cast<int>(feature_count_); }

  std::vector<float> predict(std::span<const float> features) const override {
    const std::vector<float> logits = compute_logits(features);
    const float max_logit = std::ranges::max(logits);
    std::vector<double> sums(label_count_);
    double total = 0;
    for (size_t c = 0; c < logits.size(); ++c) {
      const float odds = std::exp(logits[c] - max_logit);
      total += odds;
      for (const int label : labels_by_class_[c]) sums[label] += odds;
    }
    std::vector<float> probabilities(label_count_);
    std::ranges::transform(sums, probabilities.begin(),
                           [&](double sum) { return static_cast<float>(sum / total); });
    return probabilities;
  }

  DeviceHead create_device_head(c10::Device device) const override {
    std::vector<std::vector<int64_t>> classes_by_label(label_count_);
    const int64_t class_count = std::ssize(biases_);
    for (int64_t c = 0; c < class_count; ++c) {
      for (const int label : labels_by_class_[c]) classes_by_label[label].push_back(c);
    }
    // Padding with classes of probability 0 gives all rows the same alignment, on which the
    // softmax's order of summation depends.
    const int64_t padding = -class_count & 63;
    const at::Tensor weights = copy_to_device(device, weights_)
                                   .view({class_count, -1})
                                   .mul(copy_to_device(device, weight_scales_).unsqueeze(1));
    return [weights = at::constant_pad_nd(weights, {0, 0, 0, padding}),
            biases = at::constant_pad_nd(copy_to_device(device, biases_), {0, padding}, -1e30),
            sum_groups = prepare_group_sums(classes_by_label, device)](const at::Tensor& features) {
      return sum_groups(at::linear(features, weights, biases).softmax(1).t().contiguous()).t();
    };
  }

 private:
  std::vector<float> compute_logits(std::span<const float> features) const {
    std::vector<int16_t> input(feature_count_);
    const float input_scale = quantize_to_int16(features, input);
    std::vector<float> logits = biases_;
    for (size_t c = 0; c < logits.size(); ++c) {
      const int16_t* row = &weights_[c * feature_count_];
      int32_t sum = 0;
#pragma omp simd reduction(+ : sum)
      for (size_t i = 0; i < feature_count_; ++i) sum += row[i] * input[i];
      logits[c] += static_cast<float>(sum) * weight_scales_[c] * input_scale;
    }
    return logits;
  }

  size_t feature_count_;
  size_t label_count_;
  std::vector<std::vector<int>> labels_by_class_;
  std::vector<int16_t> weights_;  // classes x features
  std::vector<float> weight_scales_;
  std::vector<float> biases_;
};

bool is_classifier_tensor(const at::Tensor& tensor, int rank, int64_t class_count) {
  return tensor.scalar_type() == at::kFloat && tensor.is_contiguous() && tensor.numel() > 0 &&
         tensor.dim() == rank && tensor.size(0) == class_count;
}

}  // namespace

Model load_imagenet_model(const Safetensors& convnext_weights, const FeatureSpec& feature_spec,
                          const std::filesystem::path& table_path) {
  const at::Tensor& weights = convnext_weights.at("head.fc.weight");
  const at::Tensor& biases = convnext_weights.at("head.fc.bias");
  LabelTable table = read_label_table(table_path);
  const int64_t class_count = std::ssize(table.labels_by_class);
  if (!is_classifier_tensor(weights, 2, class_count) ||
      !is_classifier_tensor(biases, 1, class_count)) {
    throw Error(
        sqlstate::kDataCorrupted,
        format_text(
            R"("{}" lists {} classes, but backbone "{}" has no float32 classifier of that size)",
            table_path.string(), class_count, feature_spec.backbone),
        std::string(kReinstallHint));
  }
  auto head = std::make_unique<ImagenetHead>(weights, biases, table);
  std::vector<float> thresholds = compute_thresholds(table);
  return {feature_spec, std::move(table.vocabulary), std::move(thresholds), std::move(head)};
}

}  // namespace pga::model
