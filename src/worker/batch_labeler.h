#pragma once

#include <chrono>

#include "ipc/image_stream.h"
#include "worker/database.h"

namespace pga::worker {

// Labels batches of claimed rows with one operation, through streams that stay open between
// batches.
class BatchLabeler {
 public:
  using Clock = std::chrono::steady_clock;

  struct Result {
    std::string tickets;  // The JSON that annotate.finish_work() takes.
    size_t row_count = 0;
    Clock::duration wait_time;  // For the engine.
  };

  // Throws if the engine cannot load the operation's model or backbone.
  BatchLabeler(const ipc::EngineClient& engine, const ipc::LabelImage& operation);

  const ipc::LabelImage& get_operation() const { return operation_; }
  const std::string& get_feature_key() const { return image_stream_.get_feature_key(); }

  // `claimed` are rows of annotate.claim_work(). Each image is read while the engine processes the
  // earlier ones. Rows that are unsent at `deadline` are omitted from the result, and stay queued.
  Result label_rows(Database& database, const Rows& claimed, Clock::time_point deadline);

 private:
  ipc::ImageStream& get_feature_stream();

  ipc::EngineClient engine_;
  ipc::LabelImage operation_;
  ipc::ImageStream image_stream_;
  std::optional<ipc::ImageStream> feature_stream_;  // For rows with stored features.
};

}  // namespace pga::worker
