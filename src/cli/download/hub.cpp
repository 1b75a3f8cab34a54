#include "cli/download/hub.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "cli/download/http_download.h"
#include "cli/terminal.h"
#include "common/file_descriptor.h"
#include "common/sha256.h"
#include "common/text.h"

namespace pga::cli {
namespace {

namespace fs = std::filesystem;

class ChecksumError : public Error {
 public:
  using Error::Error;
};

// A token that was read from a file often ends with a line break.
std::string get_hub_token() {
  std::string token = get_environment_variable("HF_TOKEN", "");
  std::erase_if(token, [](unsigned char byte) { return byte <= ' '; });
  return token;
}

void download_revision(const HubFile& source, const std::string& revision,
                       const fs::path& partial) {
  std::string endpoint = get_environment_variable("HF_ENDPOINT", "https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  const std::string url =
      format_text("{}/{}/resolve/{}/{}", endpoint, source.repository, revision, source.name);
  print_note((fs::exists(partial) ? "resuming " : "downloading ") + url);
  const bool was_resumed = download_file(url, get_hub_token(), partial);
  if (has_checksum(partial, source.sha256)) return;
  fs::remove(partial);
  if (was_resumed) {
    print_note("the resumed file has the wrong checksum; downloading all of it");
    download_file(url, get_hub_token(), partial);
    if (has_checksum(partial, source.sha256)) return;
    fs::remove(partial);
  }
  throw ChecksumError(sqlstate::kDataCorrupted, url + " does not have the manifest's checksum");
}

// Returns false if the hub does not serve the file at that revision: a mirror may have only `main`,
// and a repository's history can be squashed.
bool download_pinned_revision(const HubFile& source, const fs::path& partial) {
  if (source.revision.empty() || source.revision == "main") return false;
  try {
    download_revision(source, source.revision, partial);
    return true;
  } catch (const HttpError& error) {
    print_note(format_text("falling back to main: {}", error.detail()));
  } catch (const ChecksumError& error) {
    print_note(format_text("falling back to main: {}", error.what()));
  }
  return false;
}

}  // namespace

bool has_checksum(const fs::path& path, const std::string& sha256) {
  if (!fs::exists(path)) return false;
  const FileDescriptor file(
      check_system_call(open(path.c_str(), O_RDONLY | O_CLOEXEC), path.c_str()));
  return compute_file_sha256(file.get()) == sha256;
}

void fetch_from_hub(const HubFile& source, const fs::path& destination) {
  const fs::path directory = destination.parent_path();
  fs::create_directories(directory);
  const FileDescriptor lock(
      check_system_call(open(directory.c_str(), O_RDONLY | O_CLOEXEC), directory.c_str()));
  flock(lock.get(), LOCK_EX);  // Another download may be writing the same file.
  if (has_checksum(destination, source.sha256)) return;
  if (access(directory.c_str(), W_OK) != 0) {
    throw Error(sqlstate::kInsufficientPrivilege, "cannot write to " + directory.string(),
                "Use sudo, or --directory with the value of pg_annotate.weights_directory.");
  }
  const fs::path partial = destination.string() + ".partial";
  if (!has_checksum(partial, source.sha256) && !download_pinned_revision(source, partial)) {
    download_revision(source, "main", partial);
  }
  fs::rename(partial, destination);
}

}  // namespace pga::cli
