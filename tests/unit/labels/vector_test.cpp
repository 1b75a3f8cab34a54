#include "labels/vector.h"

#include <gtest/gtest.h>

#include <bit>

#include "common/error.h"
#include "labels/query/query_syntax.h"

namespace pga::labels {
namespace {

using namespace std::string_literals;

TEST(MatchKey, IgnoresCaseOuterSpacesAndNormalForm) {
  EXPECT_EQ(make_match_key(" \tGolden Retriever\n"), "golden retriever");
  EXPECT_EQ(make_match_key("\u00A0CAFE\u0301\u3000"), "caf\u00E9");
  EXPECT_EQ(make_match_key("Straße"), make_match_key("STRASSE"));
  EXPECT_EQ(make_match_key("ΟΔΟΣ"), make_match_key("οδος"));
  EXPECT_EQ(make_match_key("ＤＯＧ"), "dog");
  EXPECT_EQ(make_match_key("\u03B1\u0345\u0301"), make_match_key("\u03B1\u0301\u0345"));
  EXPECT_NE(make_match_key("cafe"), make_match_key("café"));
  EXPECT_EQ(make_match_key(" \u2003 "), "");
}

TEST(Label, RejectsInvalidText) {
  EXPECT_TRUE(is_valid_label(std::string(kMaxLabelBytes, 'x')));
  EXPECT_THROW(check_label(std::string(kMaxLabelBytes + 1, 'x')), Error);
  EXPECT_THROW(check_label("\xC3("), Error);
  EXPECT_THROW(check_label("a\0b"s), Error);
  std::string expanding;
  for (int i = 0; i < 100; ++i) expanding += "\uFDFA";
  EXPECT_THROW(check_label(expanding), Error);
}

TEST(Vector, FindsEveryLabelAtEachOffsetWidth) {
  for (const int count : {3, 300, 20000}) {
    std::vector<ScoredLabel> labels;
    labels.reserve(count);
    for (int i = 0; i < count; ++i) {
      labels.push_back(
          {(i % 7 == 0 ? "É" : "Label") + std::to_string(i), 1 / static_cast<float>(i + 1)});
    }
    const std::string stored = encode_vector(labels);
    const Vector vector(stored);
    const std::vector<ScoredLabel> decoded = decode_vector(vector);
    for (int i = 0; i < count; ++i) {
      ASSERT_EQ(vector.find_score(MatchKey(make_match_key(labels[i].label))), labels[i].score);
      ASSERT_EQ(decoded[i].label, labels[i].label);
    }
    EXPECT_EQ(vector.find_score(MatchKey("label")), 0);
  }
}

// Tables and indexes hold these bytes and hashes. A change needs a new version.
TEST(StoredForms, NeverChange) {
  EXPECT_EQ(MatchKey("Dog").hash(), 0x91A945A7U);
  if (std::endian::native != std::endian::little) GTEST_SKIP() << "the bytes are little-endian";
  EXPECT_EQ(encode_vector(std::vector<ScoredLabel>{{"É", 0.5}, {"Dog", 1}}),
            "\x11\2\0"
            "\0\0\x80\x3F\0\0\0\x3F"
            "\3\x08"
            "Dogé\0É"s);
  EXPECT_EQ(parse_query("!Dog:0.5"),
            "\1"
            "\1\x15\0\0\0"
            "\0\x10\0\0\0"
            "\0\0\0\x3F"
            "\xA7\x45\xA9\x91"
            "\3\0dogDog"s);
}

TEST(StoredForms, OfALaterVersionAreRejected) {
  EXPECT_THROW(Vector("\x21\0\0"s), Error);
  EXPECT_THROW(Query::from_stored("\2\2\0\0\0\0"s), Error);
}

}  // namespace
}  // namespace pga::labels
