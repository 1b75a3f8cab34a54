#include "engine/pipeline_steps.h"

#include <algorithm>
#include <cmath>

#include "engine/failure.h"
#include "engine/isolation/decode_timeout.h"
#include "image/decode.h"
#include "tensor/parallel.h"

namespace pga::engine {
namespace {

bool are_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace

void run_guarded(const Item& item, const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    item.set_failure(describe_current_exception());
  }
}

void decode_guarded(const Item& item, const nn::YieldCallback& yield,
                    const std::function<void()>& decode) {
  run_guarded(item, [&] {
    yield();
    const DecodeTimeout timeout(item);
    decode();
  });
}

std::vector<Item> decode_images(std::span<const Item> items, const nn::Backbone& backbone,
                                const nn::YieldCallback& yield, std::vector<uint8_t>& pixels) {
  const size_t image_bytes = backbone.get_bytes_per_image();
  pixels.resize(items.size() * image_bytes);
  parallel_for(static_cast<int>(items.size()), [&](int i) {
    decode_guarded(items[i], yield, [&] {
      image::decode_square(items[i].get_input().bytes, backbone.get_input_size(),
                           {&pixels[i * image_bytes], image_bytes});
    });
  });

  std::vector<Item> decoded;
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].has_failed()) continue;
    if (decoded.size() < i) {
      std::copy_n(&pixels[i * image_bytes], image_bytes, &pixels[decoded.size() * image_bytes]);
    }
    decoded.push_back(items[i]);
  }
  pixels.resize(decoded.size() * image_bytes);
  return decoded;
}

std::vector<float> read_stored_features(const Item& item) {
  std::vector<float> features = ipc::Features::from_bytes(item.get_input().bytes).values;
  if (std::ssize(features) == item.request->backbone->get_feature_count() && are_finite(features)) {
    return features;
  }
  item.set_failure({std::string(sqlstate::kDataException), "the stored features are damaged"});
  return {};
}

bool accept_features(const Item& item, std::span<const float> features) {
  if (!are_finite(features)) {
    item.set_failure({std::string(sqlstate::kNumericValueOutOfRange),
                      "the backbone's features for the image are not finite",
                      "Set pg_annotate.precision to float32, or check the backbone's weights."});
  }
  if (item.has_failed()) return false;
  if (item.request->returns_features) item.get_output().features.values.assign_range(features);
  return true;
}

void apply_head(const Item& item, std::span<const float> features) {
  const Request& request = *item.request;
  run_guarded(item, [&] {
    item.get_output().labels =
        request.model->annotate(features, request.top_k, item.get_input().words);
  });
}

}  // namespace pga::engine
