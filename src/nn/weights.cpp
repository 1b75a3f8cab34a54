#include "nn/weights.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <fstream>
#include <iterator>
#include <map>
#include <mutex>
#include <tuple>

#include "common/error.h"
#include "common/file_descriptor.h"
#include "common/sha256.h"
#include "common/text.h"

namespace pga::nn {
namespace {

std::string describe_weights(const Manifest& manifest) {
  return "the weights of backbone " + quote_name(manifest.name);
}

std::string format_install_hint(const Manifest& manifest, const std::string& path) {
  if (manifest.repository.empty()) {
    return "Put the file at " + path + ", as docs/reference/backbones.md describes.";
  }
  return "Run \"pg_annotate backbones download " + manifest.name +
         "\" on the server, or put the publisher's file at " + path + ".";
}

FileDescriptor open_weights(const Manifest& manifest) {
  FileDescriptor file(open(manifest.weights_path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.is_open()) return file;
  const std::string cause = std::generic_category().message(errno);
  throw Error(sqlstate::kUndefinedFile,
              "could not open " + describe_weights(manifest) + ": " + cause,
              format_install_hint(manifest, manifest.weights_path));
}

// One file can back several backbones, a text tower and a model. It is hashed once per version.
std::string get_cached_sha256(const FileDescriptor& file) {
  static std::mutex mutex;
  static std::map<std::tuple<dev_t, ino_t, off_t, time_t, int64_t>, std::string> checksums;
  struct stat status{};
  check_system_call(fstat(file.get(), &status), "could not read the weights");
  const std::lock_guard lock(mutex);
  std::string& checksum = checksums[{status.st_dev, status.st_ino, status.st_size,
                                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec}];
  if (checksum.empty()) checksum = compute_file_sha256(file.get());
  return checksum;
}

}  // namespace

std::string compute_weights_sha256(const Manifest& manifest) {
  return get_cached_sha256(open_weights(manifest));
}

std::string read_tokenizer(const Manifest& manifest) {
  const std::string subject =
      "the tokenizer " + quote_name(manifest.tokenizer_path.filename().string());
  const std::string hint = format_install_hint(manifest, manifest.tokenizer_path);
  std::ifstream file(manifest.tokenizer_path, std::ios::binary);
  if (!file) {
    const std::string cause = std::generic_category().message(errno);
    throw Error(sqlstate::kUndefinedFile, "could not open " + subject + ": " + cause, hint);
  }
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (compute_sha256(bytes) != manifest.tokenizer_sha256) {
    throw Error(sqlstate::kDataCorrupted, subject + " does not match its checksum", hint);
  }
  return bytes;
}

MappedWeights::MappedWeights(const Manifest& manifest) {
  if (manifest.weights_path.empty()) return;
  const FileDescriptor file = open_weights(manifest);
  if (get_cached_sha256(file) != manifest.sha256) {
    throw Error(sqlstate::kDataCorrupted,
                describe_weights(manifest) + " do not match their checksum",
                format_install_hint(manifest, manifest.weights_path));
  }
  const size_t size =
      check_system_call(lseek(file.get(), 0, SEEK_END), "could not read the weights");
  if (size > 0) {
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    mapping_.reset(start, [size](void* address) { munmap(address, size); });
  }
  try {
    tensors_ = Safetensors::parse({static_cast<const char*>(mapping_.get()), size});
  } catch (const Error& error) {  // SQLSTATE class 22 would attribute the failure to the image.
    throw Error(sqlstate::kDataCorrupted, describe_weights(manifest) + " are " + error.what(),
                format_install_hint(manifest, manifest.weights_path));
  }
}

}  // namespace pga::nn
