#include <ATen/Parallel.h>
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <iostream>
#include <ranges>

#include "engine/device_selection.h"
#include "engine/isolation/allocator.h"
#include "engine/isolation/crash_reporter.h"
#include "engine/isolation/sandbox.h"
#include "engine/service.h"
#include "engine/training_job.h"
#include "image/decode.h"
#include "ipc/resource_limits.h"
#include "ipc/runtime_files.h"
#include "ipc/socket.h"
#include "spec/manifest.h"
#include "tensor/cuda_probe.h"

namespace pga::engine {
namespace {

// Stacks count against the memory limit, and there is a thread for every waiting connection.
void shrink_thread_stacks() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

// Does not initialize CUDA, whose threads must come after Landlock.
bool may_use_gpu(const ipc::EngineSettings& settings) {
  return settings.device != "cpu" &&
         dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr &&
         (access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0);
}

// Makes the visible GPU of this index the only one, so that no thread creates a context on another.
// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
void hide_other_gpus(int index) {
  constexpr const char* kVariable = "CUDA_VISIBLE_DEVICES";
  std::string device = std::to_string(index);
  if (const char* visible = getenv(kVariable)) {
    auto remaining = std::views::split(std::string_view(visible), ',') | std::views::drop(index);
    device = remaining.empty() ? "" : std::string(std::from_range, remaining.front());
  }
  setenv(kVariable, device.c_str(), 1);
}
// NOLINTEND(concurrency-mt-unsafe)

std::vector<std::filesystem::path> find_readable_paths(const ipc::EngineSettings& settings) {
  namespace fs = std::filesystem;
  const fs::path share_directory = get_share_directory(fs::read_symlink("/proc/self/exe"));
  std::vector paths{share_directory};
  for (const auto& [path, inode] : find_weight_files(share_directory, settings.weights_directory)) {
    paths.push_back(path);
  }
  // The whole directory, so that a new file is usable at once, unless it contains the working
  // directory, which is the server's data directory.
  std::error_code error;
  const fs::path directory = fs::canonical(settings.weights_directory, error);
  if (!error && std::ranges::mismatch(directory, fs::current_path()).in1 != directory.end()) {
    paths.push_back(directory);
  }
  return paths;
}

void signal_ready() {
  const FileDescriptor pipe(ipc::kReadyPipeDescriptor);
  check_system_call(write(pipe.get(), "", 1), "could not write to the supervisor's pipe");
}

// Ends with _exit, because detached threads may still use what destructors would free.
[[noreturn]] void run_process(std::string_view mode, ipc::EngineSettings settings) {
  if (settings.threads == 0) settings.threads = ipc::count_usable_cores();
  const bool is_job = mode == "job";
  if (const std::optional<int> index = settings.get_gpu_index()) hide_other_gpus(*index);
  if (!is_job) {
    ipc::StatusFile::create_at_descriptor(ipc::kEngineStatusFile, ipc::kStatusFileDescriptor);
  }
  // TBB runs all work in a deterministic partition, and LibTorch's idle threads would spin.
  at::set_num_threads(1);
  settings.sandbox = enter_sandbox({find_readable_paths(settings), may_use_gpu(settings)},
                                   [] { get_cuda_unavailable_reason(); });
  if (is_job) {
    ipc::Channel client(ipc::try_accept(ipc::kListenerDescriptor));
    signal_ready();
    if (client.get_socket() >= 0) run_job(client, settings);
    _exit(0);
  }
  enable_allocation_clearing();
  shrink_thread_stacks();
  install_crash_handlers();
  image::disable_opencv_threads();
  const nn::Device device =
      select_device(settings.device != "cpu", settings.precision != "float32");
  Service service(settings, device, make_backbone_loader(device));
  signal_ready();
  service.run(ipc::kListenerDescriptor);
  _exit(0);
}

}  // namespace
}  // namespace pga::engine

int main(int argument_count, char** arguments) {
  if (argument_count != 3) {
    std::cerr << "pg_annotate_engine " PG_ANNOTATE_VERSION ": the server starts this by itself\n";
    return 2;
  }
  try {
    pga::engine::run_process(arguments[1], pga::ipc::EngineSettings::from_argument(arguments[2]));
  } catch (const std::exception& error) {
    std::cerr << "pg_annotate_engine: " << error.what() << '\n';
    return 1;
  }
}
