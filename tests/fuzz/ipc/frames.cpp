// Receives the input from a socket, as the backend and the engine do, and checks the invariants
// that they rely on.

#include "fuzz/fuzz.h"
#include "ipc/channel.h"
#include "labels/serialization.h"
#include "support/socket_pair.h"

namespace pga::fuzz {
namespace {

using namespace ipc;

// A buffer of up to 1 GB is allocated before its bytes arrive, which is correct but takes a second.
bool declares_large_size(std::string_view input) {
  const auto is_large = [&](size_t offset) {
    if (input.size() < offset + sizeof(uint64_t)) return false;
    const auto size = labels::load_unaligned<uint64_t>(input, offset);
    return size > 1 << 20 && size <= 1 << 30;
  };
  return is_large(8) || is_large(16);
}

std::optional<Frame> try_receive(std::string_view input) {
  Channel receiver = make_channel_with_input(input);
  try {
    return try_parse([&] { return receiver.receive(); });
  } catch (const Disconnected&) {
    return std::nullopt;
  }
}

void check_invariants(Frame& received) {
  if (received.is<Failure>()) {
    require(std::get<Failure>(received.message).sqlstate.size() == 5,
            "a SQLSTATE has 5 characters");
  } else if (received.is<DecodeTimedOut>()) {
    require(received.as<DecodeTimedOut>().failure.sqlstate.size() == 5,
            "a SQLSTATE has 5 characters");
  } else if (received.is<ProcessRequest>()) {
    size_t remaining_bytes = received.attachment.size();
    for (const uint64_t size : received.as<ProcessRequest>().sizes) {
      require(size <= remaining_bytes, "the inputs lie within the attachment");
      remaining_bytes -= size;
    }
  } else if (received.is<ProcessReply>()) {
    for (const Outcome& outcome : received.as<ProcessReply>().outcomes) {
      require(outcome || outcome.error().sqlstate.size() == 5, "a SQLSTATE has 5 characters");
    }
  } else if (received.is<ModelDescription>()) {
    const ModelDescription& model = received.as<ModelDescription>();
    require(model.thresholds.size() == model.vocabulary.size(), "each label has a threshold");
  }
}

}  // namespace

std::vector<std::string> make_seeds() {
  const Failure failure{"22000", "message", "hint", "detail"};
  const Features features{{0.5F, -1}};
  std::vector<std::string> frames{
      serialize_frame(failure),
      serialize_frame(ProcessRequest{LabelImage{"m", 5}, Priority::kBulk, {1, 2}}, 3) + "abc",
      serialize_frame(ProcessReply{{std::unexpected(failure), Output{features, {{"dog", 0.5F}}}}}),
      serialize_frame(OpenStream{MakePreview{64}}),
      serialize_frame(StreamOpened{"key", 2}),
      serialize_frame(StreamBatch{{0}, {1}, {{"dog"}}}),
      serialize_frame(DecodeTimedOut{1, failure}),
      serialize_frame(DescribeModel{"m"}),
      serialize_frame(ModelDescription{"b", "{}", {"cat", "dog"}, {0.5F, 0.25F}}),
      serialize_frame(ModelData{}, 1) + "m",
      serialize_frame(TrainJob{"b", "{}"}),
      serialize_frame(EvaluateJob{"m", 5}),
      serialize_frame(RowBatch{{{features.values, {"dog"}, "digest", "group"}}}),
      serialize_frame(JobProgress{0.5}),
      serialize_frame(JobResult{"{}", {"rare"}})};
  // In MessagePack, 0x91 opens an array of one element. Mutation would not get this deep.
  const std::string nested(100'000, '\x91');
  const DescribeModel same_size_message{nested};
  std::string deep_frame = serialize_frame(same_size_message);
  const size_t size = encode_message(same_size_message).size();
  frames.push_back(deep_frame.replace(deep_frame.size() - size, nested.size(), nested));
  return frames;
}

void check_input(std::string_view input) {
  if (declares_large_size(input)) return;
  std::optional<Frame> received = try_receive(input);
  if (!received) return;
  check_invariants(*received);
  const std::string bytes = encode_message(received->message);
  require(encode_message(decode_message(received->message.index(), bytes)) == bytes,
          "encoding round-trips");
}

}  // namespace pga::fuzz
