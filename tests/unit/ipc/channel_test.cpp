#include <gtest/gtest.h>

#include "ipc/channel.h"
#include "support/expect_error.h"
#include "support/socket_pair.h"

namespace pga::ipc {
namespace {

TEST(Channel, CarriesMessagesAndAttachmentsExactly) {
  auto [sender, receiver] = make_channel_pair();
  const Output output{.features = {{0.1F, -3e-20F}}, .labels = {{"grün", 0.3F}}};
  sender.send(ProcessReply{{output}}, {{"ab", "", "c"}});
  Frame received = receiver.receive();
  const Output& copy = get_output(received.as<ProcessReply>().outcomes.at(0));
  EXPECT_EQ(copy.features.values, output.features.values);
  EXPECT_EQ(copy.labels.at(0).label, "grün");
  EXPECT_EQ(copy.labels.at(0).score, 0.3F);
  EXPECT_EQ(received.attachment, "abc");
}

TEST(Channel, ReceivesAFailureSentBeforeThePeerClosed) {
  Channel channel = make_channel_with_input(serialize_frame(Failure{"42704", "no such thing"}));
  channel.send(RowsRequest{});
  EXPECT_TRUE(fails_with([&] { channel.receive().as<RowsRequest>(); }, "42704", "no such thing"));
}

TEST(Channel, ReportsEveryTruncationAsADisconnection) {
  const std::string bytes = serialize_frame(DescribeModel{"model"}, 2) + "ab";
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(make_channel_with_input(bytes.substr(0, size)).receive(), Disconnected);
  }
}

TEST(Channel, RejectsAnotherProtocolVersionAndOversizedFrames) {
  std::string bytes = serialize_frame(RowsRequest{});
  bytes[0] ^= 1;
  EXPECT_TRUE(fails_with([&] { make_channel_with_input(bytes).receive(); }, "55000", "versions"));
  EXPECT_TRUE(fails_with(
      [] { make_channel_with_input(serialize_frame(RowsRequest{}, 1UL << 40)).receive(); },
      "54000"));
}

TEST(Channel, CarriesEachOperation) {
  for (const Operation& operation : std::vector<Operation>{
           LabelImage{"hash", 3, FeatureOutput::kIfModelReadsWords}, LabelFeatures{"hash", 3},
           ExtractFeatures{"a"}, EmbedText{"a"}, EmbedLabel{"a"}, MakePreview{64}}) {
    Frame frame =
        make_channel_with_input(serialize_frame(OpenStream{operation, Priority::kBulk})).receive();
    EXPECT_TRUE(frame.as<OpenStream>().operation == operation) << operation.index();
    EXPECT_EQ(frame.as<OpenStream>().priority, Priority::kBulk);
  }
}

}  // namespace
}  // namespace pga::ipc
