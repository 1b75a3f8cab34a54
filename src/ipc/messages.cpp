#include "ipc/messages.h"

#include <nlohmann/json.hpp>

#include "common/text.h"
#include "ipc/msgpack_reader.h"

namespace pga::ipc {

using nlohmann::json;

namespace {

// Every field of a TrainingRow except its features.
void for_each_row_field(auto& row, const auto& visit) {
  visit("labels", row.labels);
  visit("digest", row.digest);
  visit("group", row.group);
  visit("is_labelled", row.is_labelled);
  visit("rejected", row.rejected);
  visit("words", row.words);
  visit("key", row.key);
  visit("count", row.count);
}

// Default-constructs the alternative of this index.
template <typename Variant, size_t kIndex = 0>
Variant make_alternative(size_t index) {
  if constexpr (kIndex == std::variant_size_v<Variant>) {
    throw_malformed_message(format_text("type index {} is not below {}", index, kIndex));
  } else {
    if (index != kIndex) return make_alternative<Variant, kIndex + 1>(index);
    return Variant(std::in_place_index<kIndex>);
  }
}

}  // namespace

// As raw bytes, since a JSON value for each number would cost more than a model's head does.
void to_json(json& target, const Features& features) {
  target = json::binary({features.get_bytes().begin(), features.get_bytes().end()});
}

void from_json(const json& source, Features& features) {
  const auto& bytes = source.get_binary();
  features = Features::from_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, sqlstate, message, hint, detail)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LabelImage, model_hash, top_k, feature_output)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LabelFeatures, model_hash, top_k)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExtractFeatures, backbone)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EmbedText, backbone)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EmbedLabel, backbone)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MakePreview, max_side)

// [index in the variant, fields]
void to_json(json& target, const Operation& operation) {
  target = json::array(
      {operation.index(), std::visit([](const auto& fields) { return json(fields); }, operation)});
}

void from_json(const json& source, Operation& operation) {
  operation = make_alternative<Operation>(source.at(0).get<size_t>());
  std::visit([&](auto& fields) { source.at(1).get_to(fields); }, operation);
}

// A backend decodes one for each row, so it is a flat array:
// [failure, features, preview, label, score, label, score, ...], with null for what is absent.
void to_json(json& target, const Outcome& outcome) {
  target = json::array_t(3);
  if (!outcome) {
    target[0] = outcome.error();
    return;
  }
  if (!outcome->features.values.empty()) target[1] = outcome->features;
  if (!outcome->preview.empty()) target[2] = outcome->preview;
  for (const auto& [label, score] : outcome->labels) {
    target.emplace_back(label);
    target.emplace_back(score);
  }
}

void from_json(const json& source, Outcome& outcome) {
  if (!source.at(0).is_null()) {
    outcome = std::unexpected(source[0].get<Failure>());
    return;
  }
  Output output;
  if (!source.at(1).is_null()) source[1].get_to(output.features);
  if (!source.at(2).is_null()) source[2].get_to(output.preview);
  for (size_t i = 3; i < source.size(); i += 2) {
    output.labels.push_back({source[i].get<std::string>(), source.at(i + 1).get<float>()});
  }
  outcome = std::move(output);
}

void to_json(json& target, const RowBatch& batch) {
  target = json::array();
  for (const TrainingRow& row : batch.rows) {
    json& fields = target.emplace_back();
    fields["features"] = Features{row.features};
    for_each_row_field(row, [&](const char* name, const auto& value) { fields[name] = value; });
  }
}

void from_json(const json& source, RowBatch& batch) {
  for (const json& fields : source.get_ref<const json::array_t&>()) {
    TrainingRow& row = batch.rows.emplace_back();
    row.features = fields.at("features").get<Features>().values;
    for_each_row_field(row, [&](const char* name, auto& value) { fields.at(name).get_to(value); });
  }
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProcessRequest, operation, priority, sizes, words)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProcessReply, outcomes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DecodeTimedOut, input_index, failure)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DescribeModel, model_hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelDescription, backbone, summary, vocabulary, thresholds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OpenStream, operation, priority)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamOpened, feature_key, capacity)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamBatch, offsets, sizes, words)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainJob, backbone, options, method, extended, words_column)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EvaluateJob, model, top_k)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DefineJob, backbone, options, labels, descriptions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FindSuspectsJob, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SuggestJob, model, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobProgress, fraction)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LabelEmbeddingRequest, backbone, names)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LabelEmbeddingReply, features)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, key, score, label, is_listed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobResult, report, omitted_labels, notice, findings)

namespace {

// The invariants that receivers rely on, beyond the fields' types.
void validate_content(const auto& /*content*/) {}

void validate_content(const Failure& failure) {
  if (failure.sqlstate.size() == 5) return;
  throw_malformed_message(format_text("sqlstate has {} bytes, not 5", failure.sqlstate.size()));
}

void validate_content(const ProcessRequest& request) {
  if (request.words.empty() || request.words.size() == request.sizes.size()) return;
  throw_malformed_message(
      format_text("{} lists of words for {} inputs", request.words.size(), request.sizes.size()));
}

void validate_content(const ProcessReply& reply) {
  for (const Outcome& outcome : reply.outcomes) {
    if (!outcome) validate_content(outcome.error());
  }
}

void validate_content(const StreamOpened& stream) {
  if (stream.capacity > 0 && stream.capacity <= INT32_MAX) return;
  throw_malformed_message(
      format_text("capacity {} is not between 1 and {}", stream.capacity, INT32_MAX));
}

void validate_content(const StreamBatch& batch) {
  const size_t count = batch.sizes.size();
  if (count > 0 && batch.offsets.size() == count && batch.words.size() == count) return;
  throw_malformed_message(format_text("a batch has {} offsets, {} sizes and {} lists of words",
                                      batch.offsets.size(), count, batch.words.size()));
}

void validate_content(const DecodeTimedOut& timeout) {
  validate_content(timeout.failure);
}

void validate_content(const ModelDescription& model) {
  if (model.thresholds.size() == model.vocabulary.size()) return;
  throw_malformed_message(
      format_text("{} thresholds for {} labels", model.thresholds.size(), model.vocabulary.size()));
}

}  // namespace

std::string encode_message(const Message& message) {
  std::string bytes;
  std::visit(
      [&]<typename Type>(const Type& content) {
        if constexpr (!std::is_empty_v<Type>) json::to_msgpack(content, bytes);
      },
      message);
  return bytes;
}

Message decode_message(size_t type_index, std::string_view bytes) try {
  Message message = make_alternative<Message>(type_index);
  std::visit(
      [&]<typename Type>(Type& content) {
        if constexpr (!std::is_empty_v<Type>) parse_msgpack(bytes).get_to(content);
        validate_content(content);
      },
      message);
  return message;
} catch (const json::exception&) {
  throw_malformed_message(format_text("the fields do not match message type {}", type_index));
}

void throw_malformed_message(const std::string& cause) {
  throw Error(sqlstate::kInternalError, "malformed message to or from the engine: " + cause);
}

}  // namespace pga::ipc
