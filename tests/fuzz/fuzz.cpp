#include "fuzz/fuzz.h"

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>

void pga::fuzz::require(bool condition, std::string_view property) {
  if (condition) return;
  std::cerr << "violated: " << property << '\n';
  std::abort();
}

// Writes the seeds if the last argument is a corpus directory rather than an input to replay.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  if (!is_directory(corpus)) return 0;
  int seed_count = 0;
  for (const std::string& seed : pga::fuzz::make_seeds()) {
    std::ofstream(corpus / ("seed-" + std::to_string(++seed_count))) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pga::fuzz::check_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
