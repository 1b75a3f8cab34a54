#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ipc/channel.h"

namespace pga::ipc {

// The client's part in a job. If the job process dies, the sequence restarts at `on_queued`.
struct JobCallbacks {
  using WriteBytes = std::function<void(std::string_view)>;

  // Before connecting. Jobs run one at a time, so the wait may be long.
  std::function<void()> on_queued;
  // After the job's first message, and again after each `embed_labels`.
  std::function<void()> on_running;
  // Writes all rows, as the serialize_frame() bytes of non-empty RowBatch messages.
  std::function<void(const WriteBytes&)> write_rows;
  std::function<LabelEmbeddingReply(const LabelEmbeddingRequest&)> embed_labels;
  std::function<void(double fraction)> on_progress;
};

// Sends requests to an engine or a job process, and retries them if that process dies. It holds no
// connection: each call opens its own, and an exception closes it, which cancels the work.
// ImageStream pipelines many inputs over one connection.
//
// An outcome fails only if its input is at fault. A system fault throws an Error.
class EngineClient {
 public:
  using Connect = std::function<Channel()>;
  // Returns the model file, when the engine does not have the request's model in its cache.
  using ReadModel = std::function<std::string()>;

  explicit EngineClient(Connect connect, ReadModel read_model = {})
      : connect_(std::move(connect)), read_model_(std::move(read_model)) {}

  // At interactive priority. `words` are for a model that reads words.
  Outcome process_input(const Operation& operation, std::string_view input,
                        const std::vector<std::string>& words = {}) const;

  // Returns one outcome for each input.
  std::vector<Outcome> process_batch(const Operation& operation, Priority priority,
                                     std::span<const std::string_view> inputs) const;

  ModelDescription describe_model(const std::string& model_hash) const;

  // Returns the job's last frame: a JobResult, or a Failure that as<JobResult>() throws.
  Frame run_job(const Message& job, const JobCallbacks& callbacks) const;

 private:
  friend class ImageStream;

  // Repeats `attempt` while it throws Disconnected, up to a limit.
  static void retry_if_disconnected(const std::function<void()>& attempt);

  // Answers a ModelRequest if one comes first.
  Frame receive_reply(Channel& channel) const;
  Frame exchange_request(ProcessRequest request, std::span<const std::string_view> inputs) const;
  // One attempt. An input has no outcome if the engine died before answering.
  std::vector<std::optional<Outcome>> try_process(const ProcessRequest& request,
                                                  std::span<const std::string_view> inputs) const;
  // Returns `first_attempt` if it is conclusive, and otherwise retries the input exclusively.
  Outcome resolve_outcome(const Operation& operation, std::string_view input,
                          const std::vector<std::string>& words,
                          std::optional<Outcome> first_attempt) const;
  Outcome process_exclusively(const Operation& operation, std::string_view input,
                              const std::vector<std::string>& words) const;

  Connect connect_;
  ReadModel read_model_;
};

}  // namespace pga::ipc
