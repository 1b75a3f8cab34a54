#include "spec/image_formats.h"

#include <gtest/gtest.h>

#include <set>
#include <string_view>

#include "common/error.h"
#include "common/unicode.h"

namespace pga {
namespace {

TEST(ImageFormats, NoSignatureIsShadowedByAnEarlierRow) {
  for (const ImageFormat& format : get_image_formats()) {
    for (const std::string_view signature : format.signatures) {
      EXPECT_EQ(&detect_image_format(signature), &format) << format.name;
    }
  }
}

TEST(ImageFormats, ExtensionsAreUniqueAndLowercase) {
  std::set<std::string_view> extensions;
  for (const ImageFormat& format : get_image_formats()) {
    EXPECT_NE(format.extensions.size(), 0) << format.name;
    for (const std::string_view extension : format.extensions) {
      EXPECT_TRUE(extension.starts_with('.')) << extension;
      EXPECT_EQ(fold_case(extension), extension);
      EXPECT_TRUE(extensions.insert(extension).second) << extension;
    }
  }
}

TEST(ImageFormats, HintForUnknownInputListsEveryFormat) {
  try {
    detect_image_format("hello");
    FAIL() << "expected an Error";
  } catch (const Error& error) {
    for (const ImageFormat& format : get_image_formats()) {
      EXPECT_TRUE(error.hint().contains(format.name)) << error.hint();
    }
  }
}

}  // namespace
}  // namespace pga
