// decode_files FILE...: reports details of decoding that SQL does not expose. For each file it
// prints a line of JSON and then the 224 x 224 pixels, which are zeros if the file was rejected.
// Each file is decoded in a new process that cannot open other files.

#include <ATen/Version.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "common/error.h"
#include "image/decode.h"

namespace {

constexpr int kSide = 224;

size_t read_status_bytes(std::ifstream& status, std::string_view field) {
  status.seekg(0);
  for (std::string word; status >> word && word != field;) continue;
  size_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes << 10;
}

void decode_and_report(const std::filesystem::path& path) {
  std::string bytes(file_size(path), '\0');
  std::ifstream(path).read(bytes.data(), std::ssize(bytes));
  std::vector<uint8_t> rgb(size_t{3} * kSide * kSide);
  std::ifstream status("/proc/self/status");
  const rlimit no_files{};
  setrlimit(RLIMIT_NOFILE, &no_files);

  nlohmann::json report;
  const size_t size_before = read_status_bytes(status, "VmSize:");
  const std::clock_t start = std::clock();
  try {
    report["estimate"] = pga::image::estimate_decoding_cost(bytes, kSide).memory;
    pga::image::decode_square(bytes, kSide, rgb);
  } catch (const pga::Error& error) {
    report["error"] = error.what();
    report["sqlstate"] = error.sqlstate();
  }
  report["cpu_seconds"] = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  report["peak"] = read_status_bytes(status, "VmPeak:") - size_before;
  std::cout << report << '\n';
  std::cout.write(reinterpret_cast<const char*>(rgb.data()), std::ssize(rgb)).flush();
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): any other exception fails the test, with its message.
int main(int count, char** arguments) {
  pga::image::disable_opencv_threads();
  at::get_cpu_capability();  // Reads /proc/cpuinfo once, as the engine is allowed to.
  for (int i = 1; i < count; ++i) {
    if (fork() == 0) {
      decode_and_report(arguments[i]);
      _exit(0);
    }
    int status = -1;
    wait(&status);
    if (status != 0) std::cerr << arguments[i] << " ended its process: " << status << '\n';
  }
}
