#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tensor/torch_device.h"

namespace pga::train {

// Receives the completed fraction of the work, from 0 to 1. It may throw, to cancel the work.
using ProgressCallback = std::function<void(double fraction)>;

// A vector in the space of the image features. Empty if the text encoder knows no word of the text.
using TextEmbedding = std::vector<float>;

// Returns a unit-length embedding for each label name, from the backbone's text encoder.
using TextEmbedder = std::function<std::vector<TextEmbedding>(const std::vector<std::string>&)>;

// The environment of a step of training: its progress range, cancellation, compute device and text
// encoder. It is cheap to copy. A default-constructed context runs on the CPU and reports nothing.
class TrainContext {
 public:
  TrainContext() : TrainContext(nullptr) {}
  explicit TrainContext(ProgressCallback on_progress, TorchDevice device = {},
                        TextEmbedder text_embedder = {});

  // `fraction` is relative to this step. Throws if the job is cancelled.
  void report_progress(double fraction) const;
  // For a step that cannot measure its progress: reports the start of its range.
  void check_cancelled() const { report_progress(0); }

  // The context of the substep that covers the fractions from `begin` to `end` of this step.
  TrainContext subrange(double begin, double end) const;
  // The same environment, with the whole range from 0 to 1 reported to `on_progress`.
  TrainContext with_progress_callback(ProgressCallback on_progress) const;

  TorchDevice get_device() const { return environment_->device; }
  // Null if the backbone has no text encoder.
  const TextEmbedder& get_text_embedder() const { return environment_->text_embedder; }

 private:
  struct Environment {
    ProgressCallback on_progress;
    TorchDevice device;
    TextEmbedder text_embedder;
  };

  std::shared_ptr<const Environment> environment_;
  double begin_ = 0;
  double end_ = 1;
};

// Forwards the first report, the final one and about 20 per second in between, so that inner loops
// can report to an expensive `callback`.
ProgressCallback throttle_progress(ProgressCallback callback);

}  // namespace pga::train
