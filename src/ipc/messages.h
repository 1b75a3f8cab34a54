#pragma once

// The protocol between a client and the engine or a job process. A connection carries one request,
// one stream or one job. The server side may answer any message with a Failure, and may send a
// ModelRequest before its answer. Field names are MessagePack keys, so any change here raises
// kProtocolVersion in channel.cpp.

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/error.h"
#include "labels/label.h"
#include "spec/training_row.h"

namespace pga::ipc {

// Identifies the built-in model. Other models are identified by the SHA-256 of their bytes.
inline constexpr std::string_view kBuiltInModel = "imagenet";
inline constexpr std::string_view kDefaultBackbone = "convnext-tiny";
inline constexpr std::string_view kDefaultTextBackbone = "siglip-base";

// ---- Operations: what the engine computes for each input.

// When LabelImage also returns the image's features.
enum class FeatureOutput { kNever, kAlways, kIfModelReadsWords };

// Image file -> labels.
struct LabelImage {
  std::string model_hash;
  int top_k = 0;  // 0: the labels that pass the model's thresholds.
  FeatureOutput feature_output = FeatureOutput::kNever;

  bool operator==(const LabelImage&) const = default;
};

// Features::get_bytes() -> labels. Runs only the model's head.
struct LabelFeatures {
  std::string model_hash;
  int top_k = 0;

  bool operator==(const LabelFeatures&) const = default;
};

// Image file -> features.
struct ExtractFeatures {
  std::string backbone;

  bool operator==(const ExtractFeatures&) const = default;
};

// UTF-8 text -> features from the backbone's text tower.
struct EmbedText {
  std::string backbone;

  bool operator==(const EmbedText&) const = default;
};

// Label -> L2-normalized features of a caption that contains it. They are empty if the tokenizer
// knows no word of the label.
struct EmbedLabel {
  std::string backbone;

  bool operator==(const EmbedLabel&) const = default;
};

// Image file -> JPEG preview. Runs no network.
struct MakePreview {
  int max_side = 0;  // In pixels.

  bool operator==(const MakePreview&) const = default;
};

using Operation =
    std::variant<LabelImage, LabelFeatures, ExtractFeatures, EmbedText, EmbedLabel, MakePreview>;

enum class Priority {
  kInteractive,
  kBulk,       // Yields to interactive requests.
  kExclusive,  // Runs while nothing else does, so that a crash can be attributed to its input.
};

std::optional<int> get_top_k(const auto& request) {
  return request.top_k > 0 ? std::optional(request.top_k) : std::nullopt;
}

// ---- Outcomes: what comes back for each input.

struct Features {
  std::vector<float> values;

  std::string_view get_bytes() const {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
  }
  static Features from_bytes(std::string_view bytes) {
    Features features{std::vector<float>(bytes.size() / sizeof(float))};
    bytes.copy(reinterpret_cast<char*>(features.values.data()), features.get_bytes().size());
    return features;
  }
};

// A serializable Error.
struct Failure {
  std::string sqlstate;
  std::string message;
  std::string hint;
  std::string detail;

  static Failure from_error(const Error& error) {
    return {error.sqlstate(), error.what(), error.hint(), error.detail()};
  }
  Error to_error() const { return {sqlstate, message, hint, detail}; }
  // Whether the input is at fault rather than the system, so that a retry would fail too.
  bool is_input_error() const { return sqlstate.starts_with("22"); }
};

// The members that the operation does not produce are empty.
struct Output {
  Features features;
  std::vector<labels::ScoredLabel> labels;
  std::string preview;
};

using Outcome = std::expected<Output, Failure>;

inline Outcome make_failed_outcome(const Error& error) {
  return std::unexpected(Failure::from_error(error));
}

// Throws the outcome's failure as an Error.
inline const Output& get_output(const Outcome& outcome) {
  if (!outcome) throw outcome.error().to_error();
  return *outcome;
}

// ---- Single requests.

// The frame's attachment holds the inputs, concatenated. Answered by a ProcessReply.
struct ProcessRequest {
  Operation operation;
  Priority priority = Priority::kInteractive;
  std::vector<uint64_t> sizes;                  // Of each input, in bytes.
  std::vector<std::vector<std::string>> words;  // One list for each input, or empty.
};

struct ProcessReply {
  std::vector<Outcome> outcomes;
};

// An exclusive request receives both, in this order, before its reply.
struct Queued {};
struct Started {};

// Sent to an exclusive request by the engine's handler of fatal signals.
struct Crashed {};

// Sent just before the engine exits because an input exceeded pg_annotate.decode_timeout.
struct DecodeTimedOut {
  uint64_t input_index = 0;  // Among all inputs that the connection has carried.
  Failure failure;
};

// Answered by a ModelDescription.
struct DescribeModel {
  std::string model_hash;
};

struct ModelDescription {
  std::string backbone;
  std::string summary;
  std::vector<std::string> vocabulary;
  std::vector<float> thresholds;  // One for each label.
};

// Reports a cache miss. The client answers with ModelData, whose attachment is the model file.
struct ModelRequest {};
struct ModelData {};

// ---- Streams.

// Followed by the descriptor of a SharedMemory, and answered by StreamOpened. Each StreamBatch
// after that is answered, in order, by a ProcessReply.
struct OpenStream {
  Operation operation;
  Priority priority = Priority::kInteractive;
};

struct StreamOpened {
  std::string feature_key;  // FeatureSpec::get_key() of the operation's backbone.
  uint64_t capacity = 0;    // The number of inputs that the engine processes concurrently.
};

// Each vector has one element for each input. The offsets are into the shared memory.
struct StreamBatch {
  std::vector<uint64_t> offsets;
  std::vector<uint64_t> sizes;
  std::vector<std::vector<std::string>> words;
};

// ---- Jobs, each in a process of its own. The client sends one of the five job messages. The job
// then sends any number of RowsRequest, LabelEmbeddingRequest and JobProgress, and one JobResult.

struct TrainJob {
  std::string backbone;
  std::string options;
  std::string method;
  std::string extended;  // The hash of the model that the rows are added to, if any.
  std::string words_column;
};

struct EvaluateJob {
  std::string model;  // Its hash.
  int top_k = 0;
};

struct DefineJob {
  std::string backbone;
  std::string options;
  std::vector<std::string> labels;
  std::vector<std::string> descriptions;  // The text tower's input for each label.
};

struct FindSuspectsJob {
  std::string options;
};

struct SuggestJob {
  std::string model;  // Its hash.
  int count = 0;
};

// Asks for all rows, from the first: a series of RowBatch that ends with an empty one.
struct RowsRequest {};

struct RowBatch {
  std::vector<TrainingRow> rows;
};

struct JobProgress {
  double fraction = 0;
};

// The client answers it by running EmbedLabel on the engine.
struct LabelEmbeddingRequest {
  std::string backbone;
  std::vector<std::string> names;
};

struct LabelEmbeddingReply {
  std::vector<Features> features;  // One for each name.
};

// A probable label error or, if `label` is empty, a row that is suggested for labelling.
struct Finding {
  std::string key;
  float score = 0;
  std::string label;
  bool is_listed = false;  // Whether the row has the label.
};

// After a TrainJob or DefineJob, the attachment is the model file.
struct JobResult {
  std::string report;
  std::vector<std::string> omitted_labels;
  std::string notice;
  std::vector<Finding> findings;
};

using Message =
    std::variant<Failure, ProcessRequest, ProcessReply, Queued, Started, Crashed, DecodeTimedOut,
                 DescribeModel, ModelDescription, ModelRequest, ModelData, OpenStream, StreamOpened,
                 StreamBatch, TrainJob, EvaluateJob, DefineJob, FindSuspectsJob, SuggestJob,
                 RowsRequest, RowBatch, JobProgress, LabelEmbeddingRequest, LabelEmbeddingReply,
                 JobResult>;

std::string encode_message(const Message& message);
// `type_index` is Message::index(). Validates the content, because the engine parses untrusted
// files and a backend must not trust it more than those.
Message decode_message(size_t type_index, std::string_view bytes);

[[noreturn]] void throw_malformed_message(const std::string& cause);

}  // namespace pga::ipc
