#include "train/data/click_log.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "common/error.h"
#include "common/text.h"
#include "labels/label.h"

namespace pga::train {
namespace {

std::vector<std::string> normalize_queries(std::span<const std::string> queries) {
  return queries | std::views::transform(labels::collapse_whitespace) |
         std::ranges::to<std::vector>();
}

}  // namespace

void ClickLog::add(const TrainingRow& row) {
  const auto [entry, is_new] = index_by_digest_.try_emplace(row.digest, images_.size());
  if (is_new) images_.push_back({PackedFeatures(row.features)});
  LoggedImage& image = images_[entry->second];
  if (!row.group.empty()) image.groups.insert(row.group);
  image.rejected.append_range(normalize_queries(row.rejected));
  image.is_negative |= row.labels.empty();
  for (const int query : queries_.add_row(normalize_queries(row.labels))) {
    if (row.count == 0) continue;
    ClickTotal& total = image.clicks_by_query[query];
    if (total.count == 0 || row.key < total.key) total.key = row.key;
    total.count += row.count;
  }
}

TrainingSetBuilder ClickLog::release_examples(int min_examples) {
  std::vector<int> image_counts(queries_.size());
  for (const LoggedImage& image : images_) {
    for (const int query : std::views::keys(image.clicks_by_query)) ++image_counts[query];
  }
  if (!image_counts.empty() && std::ranges::max(image_counts) < min_examples) {
    throw_too_few_examples(list_queries_except({}), min_examples);
  }
  TrainingSetBuilder builder;
  released_indices_.clear();
  for (size_t index = 0; index < images_.size(); ++index) {
    LoggedImage& image = images_[index];
    TrainingRow row{.rejected = image.rejected};
    for (const int query : std::views::keys(image.clicks_by_query)) {
      if (image_counts[query] >= min_examples) row.labels.push_back(queries_.get_spelling(query));
    }
    if (row.labels.empty() && !image.is_negative) continue;
    builder.add(Example{std::move(image.features)}, row);
    for (const std::string& group : image.groups) builder.add_last_row_to_group(group);
    released_indices_.push_back(index);
  }
  return builder;
}

void ClickLog::restore_examples(TrainingSet set) {
  for (Example& example : set.examples) {
    images_[released_indices_[example.input_index]].features = std::move(example.features);
  }
}

int ClickLog::get_query_id(const std::string& query) const {
  if (const std::optional<int> id = queries_.find(query)) return *id;
  throw Error(sqlstate::kInternalError,
              format_text("label {} is not a query of the click log", quote_name(query)));
}

const ClickTotal& ClickLog::get_clicks(const Example& example, const std::string& query) const {
  return images_[released_indices_[example.input_index]].clicks_by_query.at(get_query_id(query));
}

void ClickLog::remove_query(const Example& example, const std::string& query) {
  images_[released_indices_[example.input_index]].clicks_by_query.erase(get_query_id(query));
}

std::vector<std::string> ClickLog::list_queries_except(
    const std::vector<std::string>& excluded) const {
  std::vector<bool> is_excluded(queries_.size());
  for (const std::string& query : excluded) is_excluded[get_query_id(query)] = true;
  std::vector<std::string> remaining;
  for (int query = 0; query < queries_.size(); ++query) {
    if (!is_excluded[query]) remaining.push_back(queries_.get_spelling(query));
  }
  std::ranges::sort(remaining);
  return remaining;
}

}  // namespace pga::train
