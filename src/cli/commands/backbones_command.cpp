#include <sys/stat.h>

#include <algorithm>
#include <ranges>

#include "cli/download/hub.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "common/text.h"
#include "spec/manifest.h"

namespace pga::cli {
namespace {

namespace fs = std::filesystem;

struct BackbonesOptions {
  std::string action = "list";
  std::vector<std::string> names;
  std::string weights_directory;
  std::string cache_directory;
};

struct BackboneFile {
  fs::path path;
  std::string hub_name;
  std::string sha256;  // Empty if any file is accepted.
};

std::vector<BackboneFile> list_backbone_files(const Manifest& manifest) {
  std::vector<BackboneFile> files{{manifest.weights_path, "model.safetensors", manifest.sha256}};
  if (!manifest.tokenizer_path.empty()) {
    files.push_back(
        {manifest.tokenizer_path, manifest.tokenizer_hub_name, manifest.tokenizer_sha256});
  }
  return files;
}

void link_or_copy_file(const fs::path& source, const fs::path& destination) {
  fs::create_directories(destination.parent_path());
  fs::remove(destination);
  std::error_code link_error;  // A hard link cannot cross file systems.
  fs::create_hard_link(source, destination, link_error);
  if (link_error) fs::copy_file(source, destination);
}

void install_backbone(const Manifest& manifest, const fs::path& cache_directory) {
  umask(022);  // The server's user must be able to read the files.
  for (const auto& [path, hub_name, sha256] : list_backbone_files(manifest)) {
    if (manifest.repository.empty() || sha256.empty()) {
      throw Error(
          sqlstate::kFeatureNotSupported,
          format_text(R"(the manifest of "{}" names no {})", manifest.name,
                      manifest.repository.empty() ? "repository" : "checksum"),
          "Put the file at " + path.string() + ", as docs/reference/backbones.md describes.");
    }
    if (has_checksum(path, sha256)) continue;
    const std::string suffix = path.filename().string().substr(manifest.name.size());
    const fs::path destination =
        cache_directory.empty() ? path : cache_directory / (sha256 + suffix);
    fetch_from_hub({manifest.repository, manifest.revision, hub_name, sha256}, destination);
    if (!cache_directory.empty()) link_or_copy_file(destination, path);
  }
}

std::string get_install_state(const Manifest& manifest, bool verify_checksums) {
  bool is_verified = verify_checksums;
  for (const BackboneFile& file : list_backbone_files(manifest)) {
    if (!fs::exists(file.path))
      return file.path == manifest.weights_path ? "missing" : "incomplete";
    is_verified = is_verified && !file.sha256.empty();
    if (is_verified && !has_checksum(file.path, file.sha256)) return "damaged";
  }
  return is_verified ? "verified" : "installed";
}

ExitCode run_backbones_command(const BackbonesOptions& options, const CommonOptions& common) {
  const auto manifests = list_manifests(get_share_directory(fs::read_symlink("/proc/self/exe")),
                                        options.weights_directory);
  const auto all_names = std::views::keys(manifests);
  if (options.action == "download" && options.names.empty()) {
    throw CLI::ValidationError("download", "name one or more of " + quote_names(all_names));
  }
  for (const std::string& name : options.names) {
    if (manifests.contains(name)) continue;
    throw Error(sqlstate::kUndefinedObject, "backbone " + quote_name(name) + " does not exist",
                "The backbones are " + quote_names(all_names) + ".");
  }
  Json rows = Json::array();
  ExitCode exit_code = ExitCode::kSuccess;
  for (const auto& [name, manifest] : manifests) {
    const bool is_requested = std::ranges::contains(options.names, name);
    if (!is_requested && !options.names.empty()) continue;
    if (!manifest) {
      print_error(manifest.error());
      exit_code = ExitCode::kFailure;
      continue;
    }
    if (options.action == "download") install_backbone(*manifest, options.cache_directory);
    const std::string state = get_install_state(*manifest, options.action == "verify");
    if (options.action == "verify" &&
        (state == "damaged" || state == "incomplete" || (state == "missing" && is_requested))) {
      print_note(
          format_text("{0} is {1}\nTo repair it: pg_annotate backbones download {0}", name, state));
      exit_code = ExitCode::kFailure;
    }
    rows.push_back({{"name", name},
                    {"state", state},
                    {"licence", manifest->license},
                    {"repository", manifest->repository},
                    {"file", manifest->weights_path.string()}});
  }
  (common.json ? print_json : print_table)(rows);
  return exit_code;
}

}  // namespace

CommandHandler register_backbones_command(CLI::App& command) {
  const auto options = std::make_shared<BackbonesOptions>();
  command.add_option("action", options->action)
      ->check(CLI::IsMember({"list", "download", "verify"}))
      ->capture_default_str();
  command.add_option("names", options->names, "Backbones; all, for list and verify, by default");
  command.add_option("--directory", options->weights_directory,
                     "The value of pg_annotate.weights_directory, instead of this installation's");
  command.add_option("--cache", options->cache_directory,
                     "A directory that caches downloads for several installations");
  add_examples(command, {"download siglip-base", "verify --directory /srv/weights"});
  return [options](const CommonOptions& common) { return run_backbones_command(*options, common); };
}

}  // namespace pga::cli
