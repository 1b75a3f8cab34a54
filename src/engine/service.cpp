#include "engine/service.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <chrono>
#include <ranges>
#include <thread>

#include "common/text.h"
#include "engine/admission.h"
#include "engine/device_selection.h"
#include "engine/failure.h"
#include "engine/isolation/decode_timeout.h"
#include "engine/pipeline.h"
#include "engine/stream_session.h"
#include "ipc/runtime_files.h"
#include "ipc/socket.h"
#include "nn/gpu/gpu_backbone.h"
#include "nn/gpu/stream_pool.h"
#include "spec/image_limits.h"

namespace pga::engine {
namespace {

constexpr int kGpuIdleMilliseconds = 5 * 60 * 1000;

// Each budget is the memory limit divided by one of these. The rest is for weights and small
// images.
constexpr int kAttachmentBudgetDivisor = 8;
constexpr int kDecodingBudgetDivisor = 3;
constexpr int kModelBudgetDivisor = 4;
// An attachment up to this size never waits for the budget.
constexpr size_t kMaxUnbudgetedBytes = 1 << 20;

Scheduler::Limits make_scheduler_limits(const nn::Device& device, int thread_count,
                                        size_t memory_limit) {
  const size_t decoding_bytes = memory_limit / kDecodingBudgetDivisor;
  // On a CPU, a larger batch would only amortize the reading of weights.
  if (!device.is_gpu) return {thread_count, thread_count, 2, decoding_bytes};
  // On a GPU, batches overlap each other's decoding, copies and waits, and leave one stream for an
  // interactive call.
  return {thread_count, std::min(thread_count, gpu::StreamPool::kStreamCount - 1),
          gpu::GpuBackbone::kMaxBatchSize, decoding_bytes, /*balances_batches=*/false};
}

// Building or sending the failure may run out of memory too. The client then sees a closed
// connection.
void send_failure(ipc::Channel& client, ipc::Failure (*make_failure)()) noexcept try {
  client.send(make_failure());
} catch (...) {
  shutdown(client.get_socket(), SHUT_RDWR);
}

}  // namespace

Service::Service(const ipc::EngineSettings& settings, nn::Device device,
                 BackboneLoader load_backbone)
    : device_(std::move(device)),
      load_backbone_(std::move(load_backbone)),
      text_precision_(select_device(false, settings.precision != "float32").precision),
      unusable_device_(settings.requires_gpu() && !device_.is_gpu ? settings.device : ""),
      memory_limit_(settings.get_memory_limit()),
      model_cache_(settings.weights_directory, memory_limit_ / kModelBudgetDivisor),
      attachment_budget_(memory_limit_ / kAttachmentBudgetDivisor),
      scheduler_(make_scheduler_limits(device_, settings.threads, memory_limit_), run_pipeline),
      status_file_(ipc::kStatusFileDescriptor) {
  DecodeTimeout::enable(std::chrono::milliseconds(settings.decode_milliseconds));
  ipc::StatusFile::Fields fields{{"pid", getpid()},
                                 {"started", time(nullptr)},
                                 {"threads", settings.threads},
                                 {"max_memory", static_cast<int64_t>(memory_limit_)},
                                 {"sandbox", settings.sandbox}};
  if (!device_.is_gpu) fields["why_no_gpu"] = device_.gpu_unavailable_reason.substr(0, 500);
  if (unusable_device_.empty()) {
    fields["device"] = settings.requires_gpu() ? settings.device : device_.is_gpu ? "cuda" : "cpu";
    fields["precision"] = std::string(get_precision_name(device_.precision));
  }
  status_file_.update(fields);
  publish_counters();
}

void Service::run(int listener) {
  for (;;) {
    pollfd event{listener, POLLIN, 0};
    if (poll(&event, 1, device_.is_gpu ? kGpuIdleMilliseconds : -1) <= 0) {
      if (connection_limiter_.is_unused() && device_.is_gpu) return;
      continue;
    }
    connection_limiter_.acquire();
    FileDescriptor socket = ipc::try_accept(listener);
    if (socket.is_open()) {
      start_connection_thread(std::make_shared<ipc::Channel>(std::move(socket)));
    } else {
      connection_limiter_.release();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

// Takes over the caller's connection slot. A thread's stack counts against the memory limit, so
// this may have to wait for another connection to end.
void Service::start_connection_thread(const Client& client) {
  do {
    try {
      return std::thread([this, client = client]() mutable {
               serve_connection(client);
               client.reset();
               connection_limiter_.release();
             })
          .detach();
    } catch (const std::exception&) {
      continue;
    }
  } while (connection_limiter_.wait_for_release());
  connection_limiter_.release();
  send_failure(*client, [] {
    return ipc::Failure{std::string(sqlstate::kOutOfMemory),
                        "the pg_annotate engine could not start a thread",
                        "Raise pg_annotate.max_memory, or run less at once."};
  });
}

void Service::serve_connection(const Client& client) {
  try {
    MemoryBudget::Reservation reservation;
    ipc::Frame frame = client->receive([&](size_t attachment_bytes) {
      if (attachment_bytes <= kMaxUnbudgetedBytes) return;
      reservation = attachment_budget_.reserve(attachment_bytes);
    });
    if (frame.is<ipc::DescribeModel>()) {
      return describe_model(frame.as<ipc::DescribeModel>(), *client);
    }
    if (frame.is<ipc::OpenStream>()) return serve_stream(frame.as<ipc::OpenStream>(), client);

    ipc::ProcessRequest& message = frame.as<ipc::ProcessRequest>();
    const auto request =
        std::make_shared<Request>(prepare_request(message.operation, message.priority, client));
    request->memory = std::move(reservation);
    request->attachment = std::move(frame.attachment);
    message.words.resize(message.sizes.size());
    std::string_view remaining = request->attachment;
    for (const auto& [size, words] : std::views::zip(message.sizes, message.words)) {
      admit_input(request, remaining.substr(0, size), std::move(words), memory_limit_);
      remaining.remove_prefix(size);
    }
    run_request(request, *client);
  } catch (...) {
    send_failure(*client, describe_current_exception);
  }
}

void Service::describe_model(const ipc::DescribeModel& message, ipc::Channel& client) {
  const auto model = model_cache_.get_model(message.model_hash, client);
  client.send(ipc::ModelDescription{model->get_feature_spec().backbone, model->get_summary(),
                                    model->get_vocabulary(), model->get_thresholds()});
}

void Service::serve_stream(const ipc::OpenStream& message, const Client& client) {
  auto memory = ipc::SharedMemory::map_read_only(client->receive_descriptor());
  const Request prototype = prepare_request(message.operation, message.priority, client);
  client->send(ipc::StreamOpened{prototype.feature_key, scheduler_.get_capacity()});
  StreamSession(*client, prototype, std::move(memory), scheduler_, memory_limit_)
      .run(connection_limiter_, [this] { publish_counters(); });
}

void Service::run_request(const std::shared_ptr<Request>& request, ipc::Channel& client) {
  if (request->inputs.empty()) return client.send(ipc::ProcessReply{});
  const auto finish_event = std::make_shared<FileDescriptor>(
      check_system_call(eventfd(0, EFD_CLOEXEC), "could not create an eventfd"));
  request->on_finished = [finish_event] { eventfd_write(finish_event->get(), 1); };
  if (request->is_exclusive()) client.send(ipc::Queued{});
  scheduler_.submit(request);
  publish_counters();

  // A client cancels by closing its connection.
  std::array<pollfd, 2> events{
      {{finish_event->get(), POLLIN, 0}, {client.get_socket(), POLLRDHUP, 0}}};
  while (poll(events.data(), events.size(), -1) < 0) {
  }
  scheduler_.cancel(request);
  publish_counters();
  if (events[0].revents == 0) return;
  // Released before the reply, which a client that is blocked on the budget would not read.
  std::string().swap(request->attachment);
  request->memory.reset();
  client.send(ipc::ProcessReply{std::move(request->outcomes)});
}

Request Service::prepare_request(const ipc::Operation& operation, ipc::Priority priority,
                                 const Client& client) {
  Request request{.operation = operation, .priority = priority, .client = client};
  const auto prepare = [&]<typename Type>(const Type& fields) {
    if constexpr (std::same_as<Type, ipc::LabelImage>) {
      attach_model(fields.model_hash, *client, request);
      request.top_k = ipc::get_top_k(fields);
      request.returns_features = fields.feature_output == ipc::FeatureOutput::kAlways ||
                                 (fields.feature_output == ipc::FeatureOutput::kIfModelReadsWords &&
                                  request.model->get_head().reads_words());
    } else if constexpr (std::same_as<Type, ipc::LabelFeatures>) {
      attach_model(fields.model_hash, *client, request);
      request.top_k = ipc::get_top_k(fields);
    } else if constexpr (std::same_as<Type, ipc::ExtractFeatures>) {
      check_device();
      attach_backbone(model_cache_.get_feature_spec(fields.backbone), request);
      request.returns_features = true;
    } else if constexpr (std::same_as<Type, ipc::MakePreview>) {
      check_preview_side(fields.max_side);
    } else {
      static_assert(std::same_as<Type, ipc::EmbedText> || std::same_as<Type, ipc::EmbedLabel>);
      request.text_embedder = model_cache_.get_text_embedder(fields.backbone, text_precision_);
    }
  };
  std::visit(prepare, operation);
  return request;
}

void Service::attach_model(const std::string& hash, ipc::Channel& client, Request& request) {
  check_device();
  request.model = model_cache_.get_model(hash, client);
  const FeatureSpec& feature_spec = request.model->get_feature_spec();
  attach_backbone(feature_spec, request);
  if (request.model->get_feature_count() == request.backbone->get_feature_count()) return;
  throw Error(sqlstate::kDataCorrupted,
              format_text("model expects {} features, but backbone {} produces {}",
                          request.model->get_feature_count(), quote_name(feature_spec.backbone),
                          request.backbone->get_feature_count()));
}

void Service::attach_backbone(const FeatureSpec& feature_spec, Request& request) {
  request.backbone = model_cache_.get_backbone(feature_spec, load_backbone_);
  request.feature_key = feature_spec.get_key();
}

void Service::check_device() const {
  if (unusable_device_.empty()) return;
  throw Error(
      sqlstate::kNotInPrerequisiteState,
      "pg_annotate.device is " + unusable_device_ + ", but " + device_.gpu_unavailable_reason,
      "Set pg_annotate.device to auto or cpu, or use a CUDA build on a machine with a GPU.");
}

void Service::publish_counters() {
  const std::lock_guard lock(status_mutex_);
  const Scheduler::Counters counters = scheduler_.get_counters();
  status_file_.update({{"images", counters.image_count},
                       {"batches", counters.batch_count},
                       {"waiting", counters.queued_count}});
}

}  // namespace pga::engine
