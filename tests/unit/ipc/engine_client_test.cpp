#include "ipc/engine_client.h"

#include <gtest/gtest.h>

#include <deque>

#include "support/expect_error.h"
#include "support/socket_pair.h"

namespace pga::ipc {
namespace {

// The reply to each connection, in order.
using Replies = std::deque<std::optional<Message>>;

// The connection closes without a reply.
constexpr std::nullopt_t kKilled = std::nullopt;

EngineClient make_scripted_client(Replies& replies) {
  return EngineClient([&] {
    auto [engine, client] = make_channel_pair();
    const auto& reply = replies.at(0);
    if (reply && std::holds_alternative<Started>(*reply)) engine.send(Queued{});
    if (reply) engine.send(*reply);
    replies.pop_front();
    return std::move(client);
  });
}

Outcome process_one_image(Replies& replies) {
  return make_scripted_client(replies).process_input(LabelImage{}, "a");
}

std::vector<Outcome> process_three_images(Replies& replies) {
  return make_scripted_client(replies).process_batch(LabelImage{}, Priority::kInteractive,
                                                     {{"a", "b", "c"}});
}

Message make_reply(const std::string& label) {
  return ProcessReply{{Output{.labels = {{label, 1}}}}};
}

std::string get_failure_message(const Outcome& outcome) {
  return outcome.error_or(Failure{}).message;
}

TEST(EngineClient, FailsOnlyTheImageThatCrashesTheEngineTwice) {
  Replies replies{kKilled,   Crashed{}, kKilled,   make_reply("a"),
                  Crashed{}, kKilled,   Crashed{}, make_reply("c")};
  const auto outcomes = process_three_images(replies);
  EXPECT_EQ(get_output(outcomes.at(0)).labels.at(0).label, "a");
  EXPECT_TRUE(outcomes.at(1).error_or(Failure{}).is_input_error());
  EXPECT_EQ(get_output(outcomes.at(2)).labels.at(0).label, "c");
}

TEST(EngineClient, FailsAnImageThatTimesOutAndRetriesTheOthers) {
  const Failure timeout{"22000", "timeout"};
  Replies replies{DecodeTimedOut{1, timeout}, make_reply("a"), DecodeTimedOut{0, timeout}};
  const auto outcomes = process_three_images(replies);
  EXPECT_EQ(get_output(outcomes.at(0)).labels.at(0).label, "a");
  EXPECT_EQ(get_failure_message(outcomes.at(1)), "timeout");
  EXPECT_EQ(get_failure_message(outcomes.at(2)), "timeout");
}

TEST(EngineClient, ReportsRepeatedKillsAsASystemError) {
  for (const auto& last_message : Replies{kKilled, Started{}}) {
    Replies replies(40, last_message);
    EXPECT_TRUE(fails_with([&] { return process_one_image(replies); }, "58000"));
  }
}

TEST(EngineClient, DoesNotCountKillsWhileTheRequestIsQueued) {
  Replies replies(100, Queued{});
  replies.front() = kKilled;
  replies.back() = make_reply("a");
  EXPECT_TRUE(process_one_image(replies).has_value());
}

TEST(EngineClient, RetriesExclusivelyAfterOutOfMemory) {
  const Message out_of_memory = ProcessReply{{std::unexpected(Failure{"53200", "out of memory"})}};
  Replies replies{out_of_memory, make_reply("a"), out_of_memory, out_of_memory};
  EXPECT_TRUE(process_one_image(replies).has_value());
  EXPECT_TRUE(fails_with([&] { return process_one_image(replies); }, "53200"));
}

TEST(EngineClient, RestartsAJobThatDiesAndAnswersItsRequests) {
  std::optional<Channel> job;
  int connection_count = 0;
  const auto connect_to_job = [&] {
    auto [server, client] = make_channel_pair();
    server.send(ModelRequest{});
    server.send(RowsRequest{});
    if (++connection_count > 1) {
      server.send(LabelEmbeddingRequest{"backbone", {"dog"}});
      server.send(JobProgress{0.5});
      server.send(JobResult{"report"});
      job = std::move(server);
    }
    return std::move(client);
  };
  std::string events;
  const JobCallbacks callbacks{
      .on_queued = [&] { events += "queued "; },
      .on_running = [&] { events += "running "; },
      .write_rows =
          [&](const JobCallbacks::WriteBytes& write) {
            events += "rows ";
            write(serialize_frame(RowBatch{{TrainingRow{.features = {1, 2}, .key = "7"}}}));
          },
      .embed_labels =
          [&](const LabelEmbeddingRequest& request) {
            events += request.names.at(0) + " ";
            return LabelEmbeddingReply{};
          },
      .on_progress = [&](double /*fraction*/) { events += "progress"; }};

  Frame result =
      EngineClient(connect_to_job, [] { return "file"; }).run_job(EvaluateJob{"hash"}, callbacks);

  EXPECT_EQ(result.as<JobResult>().report, "report");
  EXPECT_EQ(events, "queued running rows queued running rows dog running progress");
  if (!job) FAIL();
  EXPECT_TRUE(job->receive().is<EvaluateJob>());
  EXPECT_EQ(job->receive().attachment, "file");
  const TrainingRow row = job->receive().as<RowBatch>().rows.at(0);
  EXPECT_EQ(row.features, (std::vector<float>{1, 2}));
  EXPECT_EQ(row.key, "7");
  EXPECT_TRUE(job->receive().as<RowBatch>().rows.empty());
  EXPECT_TRUE(job->receive().is<LabelEmbeddingReply>());
}

}  // namespace
}  // namespace pga::ipc
