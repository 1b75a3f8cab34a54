#include "engine/pipeline.h"

#include "engine/failure.h"
#include "engine/gpu_pipeline.h"
#include "engine/isolation/crash_reporter.h"
#include "engine/pipeline_steps.h"
#include "image/preview.h"
#include "tensor/parallel.h"

namespace pga::engine {
namespace {

void finish_item(const Item& item, std::span<const float> features) {
  if (accept_features(item, features) && item.request->model) apply_head(item, features);
}

void process_images(std::span<const Item> items, const nn::YieldCallback& yield) {
  const nn::Backbone& backbone = *items.front().request->backbone;
  thread_local std::vector<uint8_t> pixels;
  const std::vector<Item> decoded = decode_images(items, backbone, yield, pixels);
  if (decoded.empty()) return;

  const size_t feature_count = backbone.get_feature_count();
  std::vector<float> features(decoded.size() * feature_count);
  backbone.extract_features(pixels, features, yield);
  parallel_for(static_cast<int>(decoded.size()), [&](int i) {
    finish_item(decoded[i], {&features[i * feature_count], feature_count});
  });
}

void run_cpu_pipeline(std::span<const Item> batch, const nn::YieldCallback& yield) {
  std::vector<Item> images;
  for (const Item& item : batch) {
    if (item.has_failed()) continue;
    const Request& request = *item.request;
    const std::string_view input = item.get_input().bytes;
    if (const auto* preview = std::get_if<ipc::MakePreview>(&request.operation)) {
      decode_guarded(item, yield, [&] {
        item.get_output().preview = image::make_preview_jpeg(input, preview->max_side);
      });
    } else if (const auto& embedder = request.text_embedder) {
      run_guarded(item, [&] {
        item.get_output().features.values = request.is<ipc::EmbedLabel>()
                                                ? embedder->embed_label(input, yield)
                                                : embedder->embed_text(input, yield);
      });
    } else if (request.is<ipc::LabelFeatures>()) {
      const std::vector<float> features = read_stored_features(item);
      if (!item.has_failed()) finish_item(item, features);
    } else {
      images.push_back(item);
    }
  }
  if (!images.empty()) process_images(images, yield);
}

}  // namespace

void run_pipeline(std::span<const Item> batch, const nn::YieldCallback& yield) noexcept {
  try {
    const Request& first = *batch.front().request;
    const CrashReporter reporter(first.is_exclusive() ? first.client->get_socket() : -1);
    if (const auto* gpu_backbone = dynamic_cast<const gpu::GpuBackbone*>(first.backbone.get())) {
      return run_gpu_pipeline(batch, *gpu_backbone, yield);
    }
    run_cpu_pipeline(batch, yield);
  } catch (...) {
    for (const Item& item : batch) {
      if (!item.has_failed()) item.set_failure(describe_current_exception());
    }
  }
}

}  // namespace pga::engine
