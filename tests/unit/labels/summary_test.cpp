#include "labels/index/summary.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "labels/query/query_syntax.h"

namespace pga::labels {
namespace {

std::string make_vector(const std::vector<ScoredLabel>& labels) {
  return encode_vector(labels);
}

std::string make_summary(const std::vector<std::string>& keys) {
  return summarize(std::vector<std::string_view>(keys.begin(), keys.end()));
}

double compute_min_distance(const std::string& summary, std::string_view query) {
  return Summary(summary).compute_min_distance(Query::from_stored(parse_query(query)));
}

TEST(Summary, BoundsAreTightForFewLabels) {
  const std::string summary = make_summary(
      {make_vector({{"sky", 0.3F}, {"sea", 0.9F}}), make_vector({{"Sky", 0.7F}, {"sun", 0}})});
  EXPECT_EQ(compute_min_distance(summary, "sky"), 1 - double{0.7F});
  EXPECT_EQ(compute_min_distance(summary, "!sky"), double{0.3F});
  EXPECT_EQ(compute_min_distance(summary, "!sea"), 0);
  EXPECT_EQ(compute_min_distance(summary, "sun | sky:0.8"), 1);
}

TEST(Summary, BoundsHoldAndStaySmallAsRowsAreAdded) {
  std::mt19937 random(1);
  for (const unsigned vocabulary_size : {5, 400, 20000}) {
    const auto make_label = [&] { return "l" + std::to_string(random() % vocabulary_size); };
    std::vector<std::string> rows;
    std::string summary;
    for (int row = 0; row < 60; ++row) {
      std::set<std::string> names{"l0"};
      for (unsigned i = random() % (vocabulary_size / 40 + 5); i > 0; --i)
        names.insert(make_label());
      std::vector<ScoredLabel> labels;
      labels.reserve(names.size());
      for (const std::string& name : names) {
        labels.push_back({name, std::generate_canonical<float, 24>(random)});
      }
      rows.push_back(make_vector(labels));
      summary = make_summary(row == 0 ? rows : std::vector{summary, rows.back()});
      ASSERT_LE(summary.size(), kMaxIndexKeyBytes);
    }
    const Summary bounds(summary);
    for (const std::string& row : rows) {
      const Vector vector(row);
      ASSERT_TRUE(bounds.covers(vector));
      const Vector other(rows[random() % rows.size()]);
      ASSERT_LE(bounds.compute_min_distance(other), compute_jaccard_distance(vector, other));
      const std::string stored =
          parse_query("!l0:0.2 & (" + make_label() + " | !" + make_label() + ")");
      const Query query = Query::from_stored(stored);
      ASSERT_LE(bounds.compute_min_distance(query), compute_distance(vector, query));
      ASSERT_GE(bounds.may_match(query), matches(vector, query));
    }
  }
}

TEST(SortKey, ClustersEqualLabelSets) {
  const auto get_sort_key = [](const std::vector<ScoredLabel>& labels) {
    return compute_sort_key(Vector(make_vector(labels)));
  };
  const std::uint64_t low = get_sort_key({{"sky", 0.01F}, {"sea", 0.01F}});
  const std::uint64_t high = get_sort_key({{"SEA", 1}, {"sky", 1}, {"sun", 0}});
  const std::uint64_t middle = get_sort_key({{"sky", 0.9F}, {"sea", 0.2F}});
  const std::uint64_t other = get_sort_key({{"sky", 0.5F}, {"sea", 0.5F}, {"sun", 0.5F}});
  EXPECT_TRUE(low < middle && middle < high);
  EXPECT_TRUE(other < low || other > high);
}

TEST(Split, PrefersLabelSetBoundaryAndLeavesNoSideEmpty) {
  std::vector<SplitEntry> entries;
  entries.reserve(101);
  for (std::uint64_t i = 0; i < 101; ++i) entries.push_back({i < 42 ? i : i + (1ULL << 40), 80});
  EXPECT_EQ(choose_split(entries, 8000), 42);
  EXPECT_EQ(choose_split(std::vector<SplitEntry>(100, {7, 81}), 8000), 50);
  EXPECT_EQ(choose_split(std::vector<SplitEntry>{{1, 2000}, {2, 16}}, 8000), 1);
}

}  // namespace
}  // namespace pga::labels
