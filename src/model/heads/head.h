#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/model_file.h"

namespace at {
class Tensor;
}
namespace c10 {
struct Device;
}

namespace pga::model {

// A head in the form that a model file stores.
struct SavedHead {
  std::string type;  // The key of its loader in head.cpp.
  TensorMap tensors;
  std::vector<std::string> words;  // The input words that it recognizes, if any.
};

// Maps features (images x features) to probabilities (images x labels) on a LibTorch device.
using DeviceHead = std::function<at::Tensor(const at::Tensor&)>;

// Maps one image's features to one probability per label. Thread-safe and deterministic.
class Head {
 public:
  virtual ~Head() = default;

  virtual int get_feature_count() const = 0;
  virtual std::vector<float> predict(std::span<const float> features) const = 0;

  // As predict, for an image with accompanying tags or text, which most heads ignore.
  virtual bool reads_words() const { return false; }
  virtual std::vector<float> predict_with_words(std::span<const float> features,
                                                std::span<const std::string> /*words*/) const {
    return predict(features);
  }

  // A batched predict, equal within rounding, with a copy of the weights on `device`. The default
  // implementation calls predict for each row on the CPU.
  virtual DeviceHead create_device_head(c10::Device device) const;

  // Whether it stores the features of individual training images, which restricts exporting.
  virtual bool holds_examples() const { return true; }

  // The default implementation throws, because a built-in head has no file.
  virtual SavedHead save() const;
};

// Loads the head whose type the metadata entry "head" names, and removes its tensors from `file`.
std::unique_ptr<Head> load_head(ModelFile& file, size_t label_count);

}  // namespace pga::model
