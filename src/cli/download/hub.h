#pragma once

// Downloads from the Hugging Face hub, or from the mirror that HF_ENDPOINT names.

#include <filesystem>
#include <string>

namespace pga::cli {

struct HubFile {
  std::string repository;
  std::string revision;  // Tried before `main`, unless it is empty.
  std::string name;
  std::string sha256;
};

bool has_checksum(const std::filesystem::path& path, const std::string& sha256);

// Creates `destination` only once it is complete and verified. Until then the bytes are in
// `destination`.partial, from which a later call resumes.
void fetch_from_hub(const HubFile& source, const std::filesystem::path& destination);

}  // namespace pga::cli
