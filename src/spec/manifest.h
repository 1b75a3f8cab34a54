#pragma once

// Finds and parses backbone manifests, NAME.json. docs/reference/backbones.md lists their fields.
//
// `share_directory` is the installation's. `weights_directory` is the setting of that name, and may
// be empty. A manifest in the first hides one of the same name in the second. All weights and
// tokenizers are in the second unless it is empty.

#include <sys/types.h>

#include <array>
#include <expected>
#include <filesystem>
#include <map>
#include <string>

#include "common/error.h"

namespace pga {

// An optional field that is absent or null has its default value here.
struct Manifest {
  std::string name;
  std::string architecture;
  std::string license;

  int input_size = 0;
  std::array<float, 3> mean{};  // Of red, green and blue.
  std::array<float, 3> standard_deviation{};
  int head_count = 0;  // Of a transformer's attention, which its weights do not determine.

  std::filesystem::path weights_path;  // Empty for kPixelsBackbone.
  std::string sha256;                  // Empty if any weights are accepted.

  // The backbone has a tokenizer if, and only if, the manifest gives its checksum.
  std::filesystem::path tokenizer_path;
  std::string tokenizer_sha256;

  std::string repository;  // On the Hugging Face hub. Empty if the files cannot be downloaded.
  std::string revision;
  std::string tokenizer_hub_name = "spiece.model";

  // Throws if the backbone does not exist or its manifest is invalid.
  static Manifest find(const std::filesystem::path& share_directory, const std::string& name,
                       const std::filesystem::path& weights_directory = {});

  // Returns a cache key that changes whenever the manifest's file or the weights do.
  static std::string get_file_stamp(const std::filesystem::path& share_directory,
                                    const std::string& name,
                                    const std::filesystem::path& weights_directory);
};

// Returns every manifest by name. It leaves out `input_size`, `mean`, `std` and `heads`, which a
// download does not need, and JSON files without an `architecture`, which are not manifests.
std::map<std::string, std::expected<Manifest, Error>> list_manifests(
    const std::filesystem::path& share_directory, const std::filesystem::path& weights_directory);

// `program` is an executable in the installation's bin directory.
std::filesystem::path get_share_directory(const std::filesystem::path& program);

// The inode that each path resolves to.
using WeightFiles = std::map<std::filesystem::path, ino_t>;

// Returns the weights, tokenizers and user manifests that exist, without opening any. The engine's
// sandbox allows those that exist at its start, so the supervisor restarts it when they change.
WeightFiles find_weight_files(const std::filesystem::path& share_directory,
                              const std::filesystem::path& weights_directory);

}  // namespace pga
