#include "common/unicode.h"

#include <gtest/gtest.h>

#include <string>

#include "common/error.h"

namespace pga {
namespace {

TEST(Unicode, DecodesMultibyteCharacters) {
  const CodePoint first = decode_first_character("한x");
  EXPECT_TRUE(first.code == U'한');
  EXPECT_EQ(first.byte_count, 3);
  EXPECT_EQ(count_characters("aé한"), 3);
  EXPECT_EQ(take_prefix_while("café\u3000noir", is_word_character), "café");
  EXPECT_THROW(decode_first_character("\xC3("), Error);
}

TEST(Unicode, ExcerptIsTruncatedAtACharacterBoundary) {
  std::string text;
  for (int i = 0; i < 40; ++i) text += "é";
  EXPECT_EQ(quote_excerpt(text), '"' + text + '"');
  EXPECT_EQ(quote_excerpt(text + "é"), '"' + text + "...\"");
}

}  // namespace
}  // namespace pga
