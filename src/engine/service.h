#pragma once

#include "engine/connection_limiter.h"
#include "engine/memory_budget.h"
#include "engine/model_cache.h"
#include "engine/scheduler.h"
#include "ipc/engine_settings.h"
#include "ipc/status_file.h"

namespace pga::engine {

// The engine's server. Each connection has a thread that reads its request, loads the networks,
// submits the inputs to the Scheduler and writes the reply.
class Service {
 public:
  Service(const ipc::EngineSettings& settings, nn::Device device, BackboneLoader load_backbone);

  // Accepts connections. Returns only after a GPU has been idle for five minutes, so that the
  // process can exit and free the GPU's memory.
  void run(int listener);

 private:
  using Client = std::shared_ptr<ipc::Channel>;

  void start_connection_thread(const Client& client);
  void serve_connection(const Client& client);
  void describe_model(const ipc::DescribeModel& message, ipc::Channel& client);
  void serve_stream(const ipc::OpenStream& message, const Client& client);
  void run_request(const std::shared_ptr<Request>& request, ipc::Channel& client);

  // Returns a request with its networks loaded, and no inputs yet.
  Request prepare_request(const ipc::Operation& operation, ipc::Priority priority,
                          const Client& client);
  void attach_model(const std::string& hash, ipc::Channel& client, Request& request);
  void attach_backbone(const FeatureSpec& feature_spec, Request& request);
  void check_device() const;

  void publish_counters();

  const nn::Device device_;
  const BackboneLoader load_backbone_;
  const nn::Precision text_precision_;  // Text towers run on the CPU.
  const std::string unusable_device_;   // pg_annotate.device, if it requires an unusable GPU.
  const size_t memory_limit_;           // In bytes.
  ModelCache model_cache_;
  MemoryBudget attachment_budget_;
  Scheduler scheduler_;
  ConnectionLimiter connection_limiter_;
  std::mutex status_mutex_;
  ipc::StatusFile status_file_;
};

}  // namespace pga::engine
