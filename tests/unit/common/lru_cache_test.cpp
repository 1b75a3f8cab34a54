#include "common/lru_cache.h"

#include <gtest/gtest.h>

namespace pga {
namespace {

TEST(LruCache, EvictsTheLeastRecentlyUsedButNeverTheNewest) {
  LruCache<int> cache(10);
  int load_count = 0;
  const auto get_value = [&](const char* key, size_t cost) {
    return *cache.find_or_load(key, cost, [&] { return std::make_shared<int>(++load_count); });
  };
  EXPECT_EQ(get_value("a", 4), 1);
  EXPECT_EQ(get_value("b", 4), 2);
  EXPECT_EQ(get_value("a", 4), 1);
  EXPECT_EQ(get_value("c", 4), 3);
  EXPECT_EQ(cache.find("b"), nullptr);
  EXPECT_NE(cache.find("a"), nullptr);
  EXPECT_EQ(get_value("huge", 99), 4);
  EXPECT_EQ(get_value("huge", 99), 4);
  EXPECT_EQ(cache.find("a"), nullptr);
}

}  // namespace
}  // namespace pga
