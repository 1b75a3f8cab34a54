#include "spec/feature_spec.h"

#include <gtest/gtest.h>

#include <set>
#include <vector>

namespace pga {
namespace {

TEST(FeatureSpec, KeyMatchesTheFirstRelease) {
  EXPECT_EQ((FeatureSpec{"resnet18", "0123abcd", 1}).get_key(), "0123abcd/1");
}

TEST(FeatureSpec, KeyDependsOnEverythingThatAffectsTheFeatures) {
  const std::vector<FeatureSpec> specs{{"a", "00"},
                                       {"a", "11"},
                                       {"a", "00", 2},
                                       {"a", "00", 1, "448 0 0 0 1 1 1"},
                                       {"a:stage3", "00"},
                                       {"a:stage3/map", "00"},
                                       {"a+b", "00+11"},
                                       {"b+a", "11+00"},
                                       {"a:stage3+b", "00+11"},
                                       {"a+b:stage3", "00+11"}};
  std::set<std::string> keys;
  for (const FeatureSpec& spec : specs) {
    EXPECT_TRUE(keys.insert(spec.get_key()).second) << spec.get_key();
  }
}

}  // namespace
}  // namespace pga
