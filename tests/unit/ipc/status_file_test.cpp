#include "ipc/status_file.h"

#include <gtest/gtest.h>

#include <fstream>

namespace pga::ipc {
namespace {

TEST(StatusFile, IsReadableOnlyWhileItsWriterExists) {
  const std::string path = testing::TempDir() + "status-" + std::to_string(getpid());
  {
    StatusFile status(path);
    status.update({{"a", 1}, {"b", "x"}});
    status.update({{"a", 2}});
    EXPECT_TRUE(StatusFile::read(path).value_or("").starts_with(R"({"a":2,"b":"x"})"));
  }
  EXPECT_EQ(StatusFile::read(path), std::nullopt);
  std::ofstream(path) << "{}";
  EXPECT_EQ(StatusFile::read(path), std::nullopt);
  unlink(path.c_str());
}

}  // namespace
}  // namespace pga::ipc
