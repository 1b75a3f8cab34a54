#include "ipc/engine_client.h"

#include <ranges>

namespace pga::ipc {

Outcome EngineClient::process_input(const Operation& operation, std::string_view input,
                                    const std::vector<std::string>& words) const {
  auto attempts = try_process({.operation = operation, .words = {words}}, {&input, 1});
  return resolve_outcome(operation, input, words, std::move(attempts.front()));
}

std::vector<Outcome> EngineClient::process_batch(const Operation& operation, Priority priority,
                                                 std::span<const std::string_view> inputs) const {
  auto attempts = try_process({operation, priority}, inputs);
  std::vector<Outcome> outcomes;
  for (const auto& [input, attempt] : std::views::zip(inputs, attempts)) {
    outcomes.push_back(resolve_outcome(operation, input, {}, std::move(attempt)));
  }
  return outcomes;
}

ModelDescription EngineClient::describe_model(const std::string& model_hash) const {
  ModelDescription description;
  retry_if_disconnected([&] {
    Channel channel = connect_();
    channel.send(DescribeModel{model_hash});
    description = std::move(receive_reply(channel).as<ModelDescription>());
  });
  return description;
}

Frame EngineClient::run_job(const Message& job, const JobCallbacks& callbacks) const {
  Frame reply;
  retry_if_disconnected([&] {
    callbacks.on_queued();
    Channel channel = connect_();
    channel.send(job);
    reply = receive_reply(channel);
    callbacks.on_running();
    for (;; reply = receive_reply(channel)) {
      if (reply.is<RowsRequest>()) {
        callbacks.write_rows([&](std::string_view frames) { channel.send_bytes(frames); });
        channel.send(RowBatch{});
      } else if (reply.is<LabelEmbeddingRequest>()) {
        channel.send(callbacks.embed_labels(reply.as<LabelEmbeddingRequest>()));
        callbacks.on_running();
      } else if (reply.is<JobProgress>()) {
        callbacks.on_progress(reply.as<JobProgress>().fraction);
      } else {
        return;
      }
    }
  });
  return reply;
}

void EngineClient::retry_if_disconnected(const std::function<void()>& attempt) {
  // Work that takes half of an engine's lifetime then fails with a probability of 1e-9.
  constexpr int kMaxAttempts = 30;
  for (int attempt_count = 1;; ++attempt_count) {
    try {
      return attempt();
    } catch (const Disconnected&) {
      if (attempt_count < kMaxAttempts) continue;
      throw Error(
          sqlstate::kSystemError, "the pg_annotate engine keeps dying",
          "See the server's log, and check the machine's memory and pg_annotate.max_memory.");
    }
  }
}

Frame EngineClient::receive_reply(Channel& channel) const {
  Frame reply = channel.receive();
  if (!reply.is<ModelRequest>()) return reply;
  channel.send(ModelData{}, {{read_model_()}});
  return channel.receive();
}

Frame EngineClient::exchange_request(ProcessRequest request,
                                     std::span<const std::string_view> inputs) const {
  for (const std::string_view input : inputs) request.sizes.push_back(input.size());
  for (;;) {
    Channel channel = connect_();
    channel.send(request, inputs);
    Frame reply = receive_reply(channel);
    try {
      if (reply.is<Queued>()) reply = receive_reply(channel);
    } catch (const Disconnected&) {
      continue;  // It died on other clients' inputs, which does not count as an attempt.
    }
    return reply.is<Started>() ? receive_reply(channel) : std::move(reply);
  }
}

std::vector<std::optional<Outcome>> EngineClient::try_process(
    const ProcessRequest& request, std::span<const std::string_view> inputs) const {
  std::vector<std::optional<Outcome>> outcomes(inputs.size());
  try {
    Frame reply = exchange_request(request, inputs);
    if (reply.is<DecodeTimedOut>()) {
      const DecodeTimedOut& timeout = reply.as<DecodeTimedOut>();
      outcomes.at(timeout.input_index) = std::unexpected(timeout.failure);
      return outcomes;
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      outcomes[i] = std::move(reply.as<ProcessReply>().outcomes.at(i));
    }
  } catch (const Disconnected&) {
    return outcomes;
  }
  return outcomes;
}

Outcome EngineClient::resolve_outcome(const Operation& operation, std::string_view input,
                                      const std::vector<std::string>& words,
                                      std::optional<Outcome> first_attempt) const {
  // Other clients' inputs may have killed the engine or exhausted its memory.
  const bool is_conclusive =
      first_attempt &&
      (first_attempt->has_value() || first_attempt->error().sqlstate != sqlstate::kOutOfMemory);
  Outcome outcome =
      is_conclusive ? std::move(*first_attempt) : process_exclusively(operation, input, words);
  if (!outcome && !outcome.error().is_input_error()) throw outcome.error().to_error();
  return outcome;
}

Outcome EngineClient::process_exclusively(const Operation& operation, std::string_view input,
                                          const std::vector<std::string>& words) const {
  constexpr int kCrashesToFailInput = 2;
  const ProcessRequest request{
      .operation = operation, .priority = Priority::kExclusive, .words = {words}};
  Outcome outcome;
  int crash_count = 0;
  retry_if_disconnected([&] {
    Frame reply = exchange_request(request, {&input, 1});
    if (reply.is<DecodeTimedOut>()) {
      outcome = std::unexpected(reply.as<DecodeTimedOut>().failure);
    } else if (!reply.is<Crashed>()) {
      outcome = std::move(reply.as<ProcessReply>().outcomes.at(0));
    } else if (++crash_count == kCrashesToFailInput) {
      outcome = make_failed_outcome(Error(sqlstate::kDataException,
                                          "the image crashes the pg_annotate engine",
                                          "Save the image again with another program."));
    } else {
      throw Disconnected();
    }
  });
  return outcome;
}

}  // namespace pga::ipc
