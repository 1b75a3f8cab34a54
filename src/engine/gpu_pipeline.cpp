#include "engine/gpu_pipeline.h"

#include <map>
#include <ranges>

#include "engine/failure.h"
#include "engine/pipeline_steps.h"
#include "nn/gpu/gpu.h"
#include "tensor/torch_interop.h"

namespace pga::engine {
namespace {

std::vector<Item> select_items(std::span<const Item> items, std::span<const size_t> indices) {
  return indices | std::views::transform([&](size_t index) { return items[index]; }) |
         std::ranges::to<std::vector>();
}

// Labels the items at `rows`, which share a model and a top_k. An exception fails only those.
void apply_head_on_device(std::span<const Item> items, const std::vector<int64_t>& rows,
                          const at::Tensor& features) {
  const Request& request = *items[rows.front()].request;
  try {
    auto labels = request.model->annotate_on_device(
        rows.size() == items.size()
            ? features
            : features.index_select(0, copy_to_device(features.device(), rows)),
        request.top_k);
    for (const auto& [row, row_labels] : std::views::zip(rows, labels)) {
      items[row].get_output().labels = std::move(row_labels);
    }
  } catch (...) {
    for (const int64_t row : rows) items[row].set_failure(describe_current_exception());
  }
}

// `features` is on the device, with shape [items.size(), feature count].
void finish_items(std::span<const Item> items, const at::Tensor& features) {
  const at::Tensor host_features = features.cpu().contiguous();
  std::map<std::pair<const model::Model*, std::optional<int>>, std::vector<int64_t>> rows_by_head;
  for (const auto& [row, item] : std::views::enumerate(items)) {
    const Request& request = *item.request;
    const size_t feature_count = request.backbone->get_feature_count();
    const std::span values(host_features.const_data_ptr<float>() + row * feature_count,
                           feature_count);
    if (!accept_features(item, values) || !request.model) continue;
    if (item.get_input().words.empty()) {
      rows_by_head[{request.model.get(), request.top_k}].push_back(row);
    } else {
      apply_head(item, values);  // Only the CPU's heads read words.
    }
  }
  for (const auto& rows : rows_by_head | std::views::values) {
    apply_head_on_device(items, rows, features);
  }
}

void process_stored_features(std::vector<Item> items, const gpu::Gpu& gpu) {
  std::vector<float> values;
  for (const Item& item : items) values.append_range(read_stored_features(item));
  std::erase_if(items, std::mem_fn(&Item::has_failed));
  if (items.empty()) return;
  gpu.run_on_stream([&](int) {
    finish_items(items, copy_to_device(gpu.get_device(), values).view({std::ssize(items), -1}));
  });
}

// Processes the JPEGs that the GPU can decode. Returns the items that are left for the CPU's
// decoders: other formats and encodings, and JPEGs with damaged entropy-coded data.
std::vector<Item> process_jpegs(std::span<const Item> items, const gpu::GpuBackbone& backbone) {
  std::vector<gpu::Jpeg> jpegs;
  std::vector<size_t> item_indices;  // Of each of `jpegs`.
  jpegs.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const auto parse_jpeg = [&] {
      const std::optional<gpu::Jpeg> jpeg = gpu::Jpeg::parse(items[i].get_input().bytes);
      if (!jpeg) return;
      jpegs.push_back(*jpeg);
      item_indices.push_back(i);
    };
    decode_guarded(items[i], /*yield=*/[] {}, parse_jpeg);
  }

  const std::vector<Item> jpeg_items = select_items(items, item_indices);
  std::vector<bool> is_finished(items.size());
  backbone.extract_from_jpegs(jpegs,
                              [&](std::span<const size_t> indices, const at::Tensor& features) {
                                finish_items(select_items(jpeg_items, indices), features);
                                for (const size_t index : indices)
                                  is_finished[item_indices[index]] = true;
                              });

  std::vector<Item> remaining;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!is_finished[i] && !items[i].has_failed()) remaining.push_back(items[i]);
  }
  return remaining;
}

void process_other_images(std::span<const Item> items, const gpu::GpuBackbone& backbone,
                          const nn::YieldCallback& yield) {
  std::vector<uint8_t> pixels;
  const std::vector<Item> decoded = decode_images(items, backbone, yield, pixels);
  if (decoded.empty()) return;
  backbone.extract_from_pixels(pixels,
                               [&](std::span<const size_t> indices, const at::Tensor& features) {
                                 finish_items(select_items(decoded, indices), features);
                               });
}

}  // namespace

void run_gpu_pipeline(std::span<const Item> batch, const gpu::GpuBackbone& backbone,
                      const nn::YieldCallback& yield) {
  std::vector<Item> stored_features;
  std::vector<Item> images;
  for (const Item& item : batch) {
    if (item.has_failed()) continue;
    (item.request->is<ipc::LabelFeatures>() ? stored_features : images).push_back(item);
  }
  process_stored_features(std::move(stored_features), backbone.get_gpu());
  process_other_images(process_jpegs(images, backbone), backbone, yield);
}

}  // namespace pga::engine
