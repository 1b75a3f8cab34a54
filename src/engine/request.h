#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "engine/text_embedder.h"
#include "image/decode.h"
#include "ipc/channel.h"
#include "model/model.h"
#include "nn/backbone.h"

namespace pga::engine {

// An image file, stored features or a text, depending on the operation.
struct Input {
  std::string_view bytes;
  image::DecodingCost cost;
  std::vector<std::string> words;  // Empty unless the model reads words.
};

// An ipc::ProcessRequest or an ipc::StreamBatch, with the networks that it needs and its outcomes.
struct Request {
  template <typename OperationType>
  bool is() const {
    return std::holds_alternative<OperationType>(operation);
  }
  bool is_exclusive() const { return priority == ipc::Priority::kExclusive; }
  bool is_streamed() const { return is_replying != nullptr; }

  // Each is null unless the operation uses it.
  std::shared_ptr<const nn::Backbone> backbone;
  std::shared_ptr<const model::Model> model;
  std::shared_ptr<const TextEmbedder> text_embedder;

  ipc::Operation operation;
  ipc::Priority priority = ipc::Priority::kInteractive;
  std::optional<int> top_k;
  bool returns_features = false;
  std::string feature_key;
  std::shared_ptr<const ipc::Channel> client;  // For reporting a crash or a timeout.

  // Only for a stream: the index of the first input on its connection, and a flag that is set while
  // a reply is partly written.
  uint64_t first_index = 0;
  std::shared_ptr<std::atomic_flag> is_replying;

  // The reservation for `attachment`, or a stream's shared memory.
  std::shared_ptr<const void> memory;
  std::string attachment;
  std::vector<Input> inputs;
  std::vector<ipc::Outcome> outcomes;  // The pipeline skips an input that has already failed.

  // Called once, on a worker thread, when all outcomes are complete.
  std::function<void()> on_finished;

  // Guarded by the scheduler's mutex.
  size_t started_count = 0;
  size_t finished_count = 0;
};

// One input of a request: the unit of scheduling.
struct Item {
  std::shared_ptr<Request> request;
  size_t index;

  const Input& get_input() const { return request->inputs[index]; }
  bool has_failed() const { return !request->outcomes[index]; }
  // Only while it has not failed.
  ipc::Output& get_output() const { return request->outcomes[index].value(); }
  void set_failure(ipc::Failure failure) const {
    request->outcomes[index] = std::unexpected(std::move(failure));
  }
};

}  // namespace pga::engine
