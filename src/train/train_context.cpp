#include "train/train_context.h"

#include <chrono>
#include <cmath>
#include <utility>

namespace pga::train {

TrainContext::TrainContext(ProgressCallback on_progress, TorchDevice device,
                           TextEmbedder text_embedder)
    : environment_(std::make_shared<const Environment>(
          Environment{std::move(on_progress), device, std::move(text_embedder)})) {}

void TrainContext::report_progress(double fraction) const {
  if (environment_->on_progress) environment_->on_progress(std::lerp(begin_, end_, fraction));
}

TrainContext TrainContext::subrange(double begin, double end) const {
  TrainContext substep = *this;
  substep.begin_ = std::lerp(begin_, end_, begin);
  substep.end_ = std::lerp(begin_, end_, end);
  return substep;
}

TrainContext TrainContext::with_progress_callback(ProgressCallback on_progress) const {
  return TrainContext(std::move(on_progress), get_device(), get_text_embedder());
}

ProgressCallback throttle_progress(ProgressCallback callback) {
  using Clock = std::chrono::steady_clock;
  return [callback = std::move(callback),
          next_report_time = std::make_shared<Clock::time_point>()](double fraction) {
    if (fraction < 1 && Clock::now() < *next_report_time) return;
    callback(fraction);
    *next_report_time = Clock::now() + std::chrono::milliseconds(50);
  };
}

}  // namespace pga::train
