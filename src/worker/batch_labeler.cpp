#include "worker/batch_labeler.h"

#include <nlohmann/json.hpp>
#include <ranges>

#include "common/text.h"
#include "labels/words.h"
#include "spec/image_limits.h"

namespace pga::worker {
namespace {

using nlohmann::json;

// The columns of annotate.claim_work(). kWords is absent until ALTER EXTENSION UPDATE has run.
enum ClaimColumn { kTicket, kSize, kImage, kFeatures, kWords };

// The cell is JSON: a string, or an array of any number of dimensions.
std::vector<std::string> parse_words(const std::vector<std::string>& row) {
  std::vector<std::string> words;
  if (row.size() <= kWords || row[kWords].empty()) return words;
  const auto collect_string = [&](int /*depth*/, json::parse_event_t /*event*/, const json& value) {
    if (value.is_string()) words.push_back(value);
    return true;
  };
  if (json::parse(row[kWords], collect_string, /*allow_exceptions=*/false).is_discarded()) {
    throw Error(sqlstate::kCharacterNotInRepertoire, "the words are not valid UTF-8");
  }
  labels::check_words_size(words);
  return words;
}

json format_outcome(const ipc::Outcome& outcome) {
  if (!outcome) return {{"sqlstate", outcome.error().sqlstate}, {"cause", outcome.error().message}};
  json result;
  json& tags = result["tags"] = json::object();
  for (const auto& [label, score] : outcome->labels) tags[label] = score;
  if (!outcome->features.values.empty()) {
    result["features"] = "\\x" + to_hex(outcome->features.get_bytes());
  }
  return result;
}

// A ticket is a JSON object that is not parsed here, since its key need not be UTF-8.
std::string merge_into_ticket(std::string ticket, const json& result) {
  if (result.empty()) return ticket;
  ticket.back() = ',';
  return ticket + result.dump(-1, ' ', false, json::error_handler_t::replace).substr(1);
}

}  // namespace

BatchLabeler::BatchLabeler(const ipc::EngineClient& engine, const ipc::LabelImage& operation)
    : engine_(engine),
      operation_(operation),
      image_stream_(engine, operation, ipc::Priority::kBulk) {}

ipc::ImageStream& BatchLabeler::get_feature_stream() {
  if (feature_stream_) return *feature_stream_;
  return feature_stream_.emplace(
      engine_, ipc::LabelFeatures{operation_.model_hash, operation_.top_k}, ipc::Priority::kBulk);
}

BatchLabeler::Result BatchLabeler::label_rows(Database& database, const Rows& claimed,
                                              Clock::time_point deadline) {
  // For each row: the stream that has it, its failure, or null if its ticket is returned unchanged.
  std::vector<std::variant<std::nullptr_t, ipc::ImageStream*, ipc::Failure>> pending;
  const auto start = Clock::now();
  Clock::duration read_time{};
  for (const auto& row : claimed) {
    if (!pending.empty() && Clock::now() > deadline) break;
    auto& state = pending.emplace_back(nullptr);
    if (row[kSize].empty()) continue;
    std::vector<std::string> words;
    try {
      check_image_size(std::stoull(row[kSize]));
      words = parse_words(row);
    } catch (const Error& error) {
      state = ipc::Failure::from_error(error);
      continue;
    }
    const bool has_features = !row[kFeatures].empty();
    const std::string& cell = row[has_features ? kFeatures : kImage];
    ipc::ImageStream& stream = has_features ? get_feature_stream() : image_stream_;
    const auto read_cell = [&](std::span<char> buffer) {
      const auto read_start = Clock::now();
      database.copy_bytea(cell, buffer);
      read_time += Clock::now() - read_start;
    };
    stream.push(database.get_bytea_size(cell), read_cell, std::move(words));
    state = &stream;
  }
  image_stream_.flush();
  if (feature_stream_) feature_stream_->flush();

  std::string tickets = "[";
  for (const auto& [row, state] : std::views::zip(claimed, pending)) {
    json result;
    if (auto* const* stream = std::get_if<ipc::ImageStream*>(&state)) {
      result = format_outcome((*stream)->pop());
    } else if (const auto* failure = std::get_if<ipc::Failure>(&state)) {
      result = format_outcome(std::unexpected(*failure));
    }
    tickets.append(tickets.size() > 1 ? "," : "").append(merge_into_ticket(row[kTicket], result));
  }
  return {tickets + "]", pending.size(), Clock::now() - start - read_time};
}

}  // namespace pga::worker
