#pragma once

#include <c10/core/Stream.h>

#include <array>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace pga::gpu {

// A fixed number of streams, each with a thread of its own. LibTorch keeps a cuBLAS handle and a
// workspace for each thread, so the engine's many other threads never call the device.
class StreamPool {
 public:
  static constexpr int kStreamCount = 4;
  using Work = std::function<void(int stream_index)>;

  explicit StreamPool(const std::function<c10::Stream()>& create_stream);

  // Takes the idle stream of the lowest index, so that a light load captures graphs on one only.
  // Rethrows what `work` throws.
  void run(const Work& work);

 private:
  using Task = std::packaged_task<void()>;
  struct Worker {
    bool is_busy = false;
    Task task;
    std::condition_variable_any task_assigned;
    std::jthread thread;
  };

  void serve(Worker& worker, c10::Stream stream, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable worker_released_;
  std::array<Worker, kStreamCount> workers_;
};

}  // namespace pga::gpu
