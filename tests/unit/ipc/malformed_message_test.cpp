#include <gtest/gtest.h>

#include <cmath>

#include "ipc/channel.h"
#include "support/expect_error.h"
#include "support/socket_pair.h"

namespace pga::ipc {
namespace {

testing::AssertionResult is_rejected(const Message& message, std::string_view attachment = {}) {
  auto [sender, receiver] = make_channel_pair();
  sender.send(message, {{attachment}});
  return fails_with([&] { receiver.receive(); }, "XX000", "malformed");
}

TEST(MalformedMessage, RejectsInvalidAndDeeplyNestedEncodings) {
  for (const std::string& bytes :
       {std::string(), std::string("\x80"), std::string("\xc0"), std::string(1'000'000, '\x91')}) {
    EXPECT_TRUE(
        fails_with([&] { decode_message(Message(DescribeModel{}).index(), bytes); }, "XX000"));
  }
}

TEST(MalformedMessage, RejectsAnUnknownTypeIndex) {
  EXPECT_TRUE(
      fails_with([] { decode_message(std::variant_size_v<Message>, {}); }, "XX000", "type index"));
}

TEST(MalformedMessage, RejectsContentThatWouldBeReadOutOfBounds) {
  EXPECT_TRUE(is_rejected(Failure{"22"}));
  EXPECT_TRUE(is_rejected(Failure{}));
  EXPECT_TRUE(is_rejected(ProcessReply{{std::unexpected(Failure{"22"})}}));
  EXPECT_TRUE(is_rejected(DecodeTimedOut{0, Failure{"22"}}));
  EXPECT_TRUE(is_rejected(ModelDescription{.vocabulary = {"a", "b"}, .thresholds = {0.5F}}));
  EXPECT_TRUE(is_rejected(JobProgress{NAN}));
  EXPECT_TRUE(is_rejected(ProcessRequest{.sizes = {2, 2}}, "abc"));
  EXPECT_TRUE(is_rejected(ProcessRequest{.sizes = {2, UINT64_MAX}}, "abc"));
  EXPECT_TRUE(is_rejected(ProcessRequest{.sizes = {2, 1}, .words = {{"dog"}}}, "abc"));
  EXPECT_FALSE(is_rejected(ProcessRequest{.sizes = {2, 0, 1}}, "abc"));
}

}  // namespace
}  // namespace pga::ipc
