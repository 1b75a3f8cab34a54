#include "spec/manifest.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "common/text.h"
#include "spec/backbone_spec.h"

namespace pga {
namespace {

namespace fs = std::filesystem;

constexpr int kMinInputSize = 64;
constexpr int kMaxInputSize = 512;
constexpr int kPixelsInputSize = 64;

// The paths of one backbone's files, which need not exist.
struct BackbonePaths {
  BackbonePaths(const fs::path& share_directory, const std::string& name,
                const fs::path& weights_directory)
      : installed_manifest(share_directory / (name + ".json")) {
    const fs::path& directory = weights_directory.empty() ? share_directory : weights_directory;
    if (!weights_directory.empty()) user_manifest = directory / (name + ".json");
    weights = directory / (name + ".safetensors");
    tokenizer = directory / (name + ".spiece.model");
  }

  // Returns an empty path if there is none.
  fs::path find_manifest() const {
    for (const fs::path& path : {installed_manifest, user_manifest}) {
      std::error_code ignored;
      if (fs::is_regular_file(path, ignored)) return path;
    }
    return {};
  }

  fs::path installed_manifest;
  fs::path user_manifest;
  fs::path weights;
  fs::path tokenizer;
};

std::set<std::string> list_manifest_names(const fs::path& share_directory,
                                          const fs::path& weights_directory) {
  std::set<std::string> names;
  for (const fs::path& directory : {share_directory, weights_directory}) {
    std::error_code ignored;
    for (const fs::path& path : fs::directory_iterator(directory, ignored)) {
      const std::string name = path.stem();
      if (path.extension() == ".json" && is_safe_name(name)) names.insert(name);
    }
  }
  return names;
}

// No error message quotes the file: it may not be a manifest, and the SQL user may not have the
// privilege to read it.
class ManifestReader {
 public:
  ManifestReader(std::string name, BackbonePaths paths)
      : name_(std::move(name)), paths_(std::move(paths)) {
    std::ifstream file(paths_.find_manifest());
    if (!file) open_error_ = std::generic_category().message(errno);
    fields_ = nlohmann::json::parse(file, nullptr, /*allow_exceptions=*/false);
  }

  bool has_field(const std::string& key) const { return fields_.contains(key); }

  // Reads the fields that identify, locate and verify the backbone's files.
  Manifest read_file_fields() const {
    if (!open_error_.empty()) throw_invalid("cannot be opened: " + open_error_);
    if (!fields_.is_object()) throw_invalid("is not a JSON object");
    constexpr std::string_view kChecksum = "a SHA-256 in hexadecimal";
    const auto is_any_string = [](const std::string&) { return true; };
    Manifest manifest{.name = name_, .weights_path = paths_.weights};
    read_required("architecture", manifest.architecture, is_safe_name, "an architecture's name");
    read_optional("sha256", manifest.sha256, is_safe_name, kChecksum);
    read_optional("tokenizer_sha256", manifest.tokenizer_sha256, is_safe_name, kChecksum);
    read_optional("licence", manifest.license, is_any_string, "a string");
    read_optional("repository", manifest.repository, is_any_string, "a string");
    read_optional("revision", manifest.revision, is_any_string, "a string");
    read_optional("tokenizer", manifest.tokenizer_hub_name, is_any_string, "a string");
    if (!manifest.tokenizer_sha256.empty()) manifest.tokenizer_path = paths_.tokenizer;
    return manifest;
  }

  Manifest read_all_fields() const {
    Manifest manifest = read_file_fields();
    read_required(
        "input_size", manifest.input_size,
        [](int size) { return size >= kMinInputSize && size <= kMaxInputSize; },
        format_text("an integer from {} to {}", kMinInputSize, kMaxInputSize));
    read_rgb("mean", manifest.mean, 0);
    read_rgb("std", manifest.standard_deviation, 1e-3F);
    read_optional(
        "heads", manifest.head_count, [](int count) { return count > 0; }, "a positive integer");
    return manifest;
  }

 private:
  [[noreturn]] void throw_invalid(const std::string& cause) const {
    throw Error(sqlstate::kNotInPrerequisiteState,
                format_text("the manifest of backbone \"{}\" {}", name_, cause),
                "Correct " + paths_.find_manifest().string() +
                    " as docs/reference/backbones.md describes.");
  }

  void read_required(const std::string& key, auto& value, const auto& is_valid,
                     std::string_view expected) const {
    try {
      if (is_valid(fields_.at(key).get_to(value))) return;
    } catch (const nlohmann::json::exception&) {
      if (!has_field(key)) throw_invalid("has no " + quote_name(key));
    }
    throw_invalid(format_text("has an invalid \"{}\": expected {}", key, expected));
  }

  void read_optional(const std::string& key, auto& value, const auto& is_valid,
                     std::string_view expected) const {
    if (has_field(key) && !fields_.at(key).is_null()) read_required(key, value, is_valid, expected);
  }

  void read_rgb(const std::string& key, std::array<float, 3>& rgb, float min) const {
    const auto is_valid = [min](const std::array<float, 3>& values) {
      return std::ranges::all_of(values, [min](float value) { return value >= min && value <= 1; });
    };
    read_required(key, rgb, is_valid, format_text("three numbers from {} to 1", min));
  }

  std::string name_;
  BackbonePaths paths_;
  std::string open_error_;
  nlohmann::json fields_;
};

}  // namespace

Manifest Manifest::find(const fs::path& share_directory, const std::string& name,
                        const fs::path& weights_directory) {
  if (name == kPixelsBackbone) {
    return {.name = name,
            .architecture = name,
            .input_size = kPixelsInputSize,
            .standard_deviation = {1, 1, 1},
            .sha256 = "none"};
  }
  const BackbonePaths paths(share_directory, name, weights_directory);
  if (is_safe_name(name) && !paths.find_manifest().empty()) {
    return ManifestReader(name, paths).read_all_fields();
  }
  std::set<std::string> names = list_manifest_names(share_directory, weights_directory);
  names.emplace(kPixelsBackbone);
  throw Error(sqlstate::kUndefinedObject, "backbone " + quote_name(name) + " does not exist",
              "The backbones are " + quote_names(names) + ".");
}

std::string Manifest::get_file_stamp(const fs::path& share_directory, const std::string& name,
                                     const fs::path& weights_directory) {
  const BackbonePaths paths(share_directory, name, weights_directory);
  std::string stamp;
  for (const fs::path* path : {&paths.installed_manifest, &paths.user_manifest, &paths.weights}) {
    struct stat status{};
    stat(path->c_str(), &status);
    stamp +=
        format_text("{}.{}/{} ", status.st_ctim.tv_sec, status.st_ctim.tv_nsec, status.st_size);
  }
  return stamp;
}

std::map<std::string, std::expected<Manifest, Error>> list_manifests(
    const fs::path& share_directory, const fs::path& weights_directory) {
  std::map<std::string, std::expected<Manifest, Error>> manifests;
  for (const std::string& name : list_manifest_names(share_directory, weights_directory)) {
    const ManifestReader reader(name, {share_directory, name, weights_directory});
    if (!reader.has_field("architecture")) continue;
    try {
      manifests.emplace(name, reader.read_file_fields());
    } catch (const Error& error) {
      manifests.emplace(name, std::unexpected(error));
    }
  }
  return manifests;
}

fs::path get_share_directory(const fs::path& program) {
  return program.parent_path().parent_path() / "share/pg_annotate";
}

WeightFiles find_weight_files(const fs::path& share_directory, const fs::path& weights_directory) {
  WeightFiles files;
  const auto add_if_present = [&](const fs::path& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
    files[path] = status.st_ino;
    return true;
  };
  for (const std::string& name : list_manifest_names(share_directory, weights_directory)) {
    const BackbonePaths paths(share_directory, name, weights_directory);
    // A JSON file without weights may be unrelated, and must stay outside the sandbox.
    if (add_if_present(paths.weights)) add_if_present(paths.user_manifest);
    add_if_present(paths.tokenizer);
  }
  return files;
}

}  // namespace pga
