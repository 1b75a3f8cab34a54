#include "nn/gpu/stream_pool.h"

#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>

#include <algorithm>

namespace pga::gpu {

StreamPool::StreamPool(const std::function<c10::Stream()>& create_stream) {
  for (Worker& worker : workers_) {
    worker.thread = std::jthread([this, &worker, stream = create_stream()](
                                     const std::stop_token& stop) { serve(worker, stream, stop); });
  }
}

void StreamPool::run(const Work& work) {
  std::unique_lock lock(mutex_);
  Worker* worker = nullptr;
  worker_released_.wait(lock, [&] {
    worker = std::ranges::find(workers_, false, &Worker::is_busy);
    return worker != workers_.end();
  });
  worker->is_busy = true;
  worker->task = Task(std::bind_front(std::cref(work), worker - workers_.begin()));
  std::future<void> result = worker->task.get_future();
  worker->task_assigned.notify_one();
  worker_released_.wait(lock, [&] { return !worker->task.valid(); });
  worker->is_busy = false;
  worker_released_.notify_all();
  lock.unlock();
  result.get();
}

void StreamPool::serve(Worker& worker, c10::Stream stream, const std::stop_token& stop) {
  const c10::StreamGuard guard(stream);
  const c10::InferenceMode inference;
  std::unique_lock lock(mutex_);
  while (worker.task_assigned.wait(lock, stop, [&] { return worker.task.valid(); })) {
    lock.unlock();
    worker.task();
    // A fault in a kernel permanently corrupts the CUDA context and makes this throw. That
    // terminates the process, which is the only way to recover, and the supervisor starts another.
    stream.synchronize();
    lock.lock();
    worker.task = {};
    worker_released_.notify_all();
  }
}

}  // namespace pga::gpu
