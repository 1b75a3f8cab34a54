#include "spec/manifest.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "support/expect_error.h"

namespace pga {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

class ManifestTest : public testing::Test {
 protected:
  ManifestTest() {
    fs::create_directories(share_directory_);
    fs::create_directories(weights_directory_);
  }
  void TearDown() override { fs::remove_all(root_); }

  // Writes a minimal valid manifest, with `overrides` added or replaced.
  static void write_manifest(const fs::path& path, const json& overrides = json::object()) {
    json fields = json::parse(R"({"architecture": "siglip", "input_size": 224,
                                  "mean": [0.5, 0.5, 0.5], "std": [0.25, 0.25, 0.25]})");
    fields.update(overrides);
    std::ofstream(path) << fields;
  }

  Manifest find_manifest(const std::string& name) const {
    return Manifest::find(share_directory_, name, weights_directory_);
  }

  // Returns the manifest as the engine reads it, and as the `backbones` command does.
  std::array<Manifest, 2> read_both_ways(const json& overrides) const {
    write_manifest(weights_directory_ / "test.json", overrides);
    return {find_manifest("test"),
            list_manifests(share_directory_, weights_directory_).at("test").value()};
  }

  const fs::path root_ = testing::TempDir() + "manifest-test-" + std::to_string(getpid());
  const fs::path share_directory_ = root_ / "share";
  const fs::path weights_directory_ = root_ / "weights";
};

TEST_F(ManifestTest, ANullRepositoryIsAnAbsentOne) {
  for (const Manifest& manifest : read_both_ways({{"repository", nullptr}})) {
    EXPECT_EQ(manifest.repository, "");
  }
  for (const Manifest& manifest : read_both_ways({{"repository", "owner/name"}})) {
    EXPECT_EQ(manifest.repository, "owner/name");
  }
}

TEST_F(ManifestTest, OnlyTheChecksumDeclaresATokenizer) {
  for (const Manifest& manifest : read_both_ways({{"tokenizer", "other.model"}})) {
    EXPECT_TRUE(manifest.tokenizer_path.empty());
  }
  for (const Manifest& manifest : read_both_ways({{"tokenizer_sha256", "ab"}})) {
    EXPECT_EQ(manifest.tokenizer_path, weights_directory_ / "test.spiece.model");
    EXPECT_EQ(manifest.tokenizer_hub_name, "spiece.model");
  }
  for (const Manifest& manifest :
       read_both_ways({{"tokenizer", "other.model"}, {"tokenizer_sha256", "ab"}})) {
    EXPECT_EQ(manifest.tokenizer_path, weights_directory_ / "test.spiece.model");
    EXPECT_EQ(manifest.tokenizer_hub_name, "other.model");
  }
}

TEST_F(ManifestTest, AnInstalledManifestHidesTheUsers) {
  write_manifest(share_directory_ / "test.json", {{"architecture", "resnet"}});
  for (const Manifest& manifest : read_both_ways(json::object())) {
    EXPECT_EQ(manifest.architecture, "resnet");
    EXPECT_EQ(manifest.weights_path, weights_directory_ / "test.safetensors");
  }
  EXPECT_EQ(Manifest::find(share_directory_, "test").weights_path,
            share_directory_ / "test.safetensors");
}

TEST_F(ManifestTest, OnlyListedNamesAreFound) {
  write_manifest(share_directory_ / "resnet18.json");
  for (const char* name : {"vgg", "", "../share/resnet18"}) {
    EXPECT_TRUE(fails_with([&] { find_manifest(name); }, "42704", "does not exist"));
  }
}

TEST_F(ManifestTest, AnInvalidFieldIsNamed) {
  const json invalid_fields{{"input_size", 32}, {"mean", nullptr}, {"std", {0, 0, 0}},
                            {"heads", 0},       {"sha256", "a/b"}, {"repository", 1}};
  for (const auto& [key, value] : invalid_fields.items()) {
    write_manifest(share_directory_ / "test.json", {{key, value}});
    EXPECT_TRUE(fails_with([&] { find_manifest("test"); }, "55000", "invalid \"" + key + '"'));
  }
}

TEST_F(ManifestTest, AListNeedsNoInputFieldsAndSkipsOtherJsonFiles) {
  std::ofstream(weights_directory_ / "minimal.json") << R"({"architecture": "resnet"})";
  std::ofstream(weights_directory_ / "unrelated.json") << "[]";
  write_manifest(weights_directory_ / "invalid.json", {{"revision", 1}});
  const auto manifests = list_manifests(share_directory_, weights_directory_);
  ASSERT_EQ(manifests.size(), 2U);
  EXPECT_TRUE(manifests.at("minimal").has_value());
  EXPECT_FALSE(manifests.at("invalid").has_value());
  EXPECT_TRUE(fails_with([&] { find_manifest("minimal"); }, "55000", "has no \"input_size\""));
}

TEST_F(ManifestTest, WeightFilesOmitJsonFilesWithoutWeights) {
  write_manifest(share_directory_ / "installed.json");
  for (const char* name : {"installed.safetensors", "user.json", "user.safetensors",
                           "user.spiece.model", "unrelated.json", "orphan.safetensors"}) {
    std::ofstream(weights_directory_ / name) << "contents";
  }
  std::set<std::string> names;
  const WeightFiles files = find_weight_files(share_directory_, weights_directory_);
  for (const fs::path& path : std::views::keys(files)) names.insert(path.filename());
  EXPECT_EQ(names, (std::set<std::string>{"installed.safetensors", "user.json", "user.safetensors",
                                          "user.spiece.model"}));
}

TEST_F(ManifestTest, TheFileStampChangesWithTheWeights) {
  const auto get_stamp = [&] {
    return Manifest::get_file_stamp(share_directory_, "test", weights_directory_);
  };
  const std::string before = get_stamp();
  EXPECT_EQ(get_stamp(), before);
  std::ofstream(weights_directory_ / "test.safetensors") << "weights";
  EXPECT_NE(get_stamp(), before);
}

TEST(BundledManifests, AllAreValid) {
  const auto manifests = list_manifests(SOURCE_DIR "/models", {});
  EXPECT_TRUE(manifests.contains("convnext-tiny"));
  for (const std::string& name : std::views::keys(manifests)) {
    EXPECT_NO_THROW(Manifest::find(SOURCE_DIR "/models", name)) << name;
  }
}

}  // namespace
}  // namespace pga
