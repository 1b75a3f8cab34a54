#include "engine/training_job.h"

#include <poll.h>
#include <tbb/global_control.h>
#include <unistd.h>

#include <thread>

#include "engine/device_selection.h"
#include "engine/failure.h"
#include "engine/model_cache.h"
#include "spec/backbone_spec.h"
#include "train/label_quality/active_learning.h"
#include "train/label_quality/label_errors.h"
#include "train/methods/zero_shot/zero_shot.h"
#include "train/train_model.h"
#include "train/validation/evaluator.h"

namespace pga::engine {
namespace {

// A backend cancels by closing its connection. Exiting immediately needs no cooperation from the
// solvers.
void exit_on_disconnect(int socket) {
  std::thread([socket] {
    pollfd hang_up{socket, POLLRDHUP, 0};
    while (poll(&hang_up, 1, -1) < 0) {
    }
    _exit(0);
  }).detach();
}

// Connects the training library to the client's channel.
class JobRunner {
 public:
  JobRunner(ipc::Channel& client, const ipc::EngineSettings& settings)
      : client_(client), settings_(settings), cache_(settings.weights_directory) {}

  void run(const ipc::TrainJob& job) {
    const train::TrainingResult result = train_model(job, select_training_device());
    send_model(result.model, {.omitted_labels = result.omitted_labels, .notice = result.notice});
  }

  void run(const ipc::DefineJob& job) {
    const SamplingOptions options = parse_sampling_options(job.options, "annotate.define");
    send_model(train::build_zero_shot_model({job.labels, job.descriptions}, make_row_reader(),
                                            cache_.get_feature_spec(job.backbone), options,
                                            make_context({}, make_text_embedder(job.backbone))),
               {});
  }

  void run(const ipc::EvaluateJob& job) {
    const auto model = cache_.get_model(job.model, client_);
    train::Evaluator evaluator(*model, ipc::get_top_k(job));
    make_row_reader()([&](std::span<const TrainingRow> rows) {
      for (const TrainingRow& row : rows) evaluator.add(row);
    });
    client_.send(ipc::JobResult{train::to_json(evaluator.compute_report(make_context()))});
  }

  void run(const ipc::FindSuspectsJob& job) {
    const train::SuspectsResult found =
        train::find_suspects(make_row_reader(), parse_suspects_options(job.options),
                             make_context(select_training_device()));
    ipc::JobResult result{.omitted_labels = found.omitted_labels};
    for (const train::Suspect& suspect : found.suspects) {
      result.findings.push_back({suspect.key, suspect.score, suspect.label, suspect.is_listed});
    }
    client_.send(result);
  }

  void run(const ipc::SuggestJob& job) {
    // The built-in model's uncertainty says nothing about the user's labels.
    const auto model =
        job.model == ipc::kBuiltInModel ? nullptr : cache_.get_model(job.model, client_);
    ipc::JobResult result;
    for (const auto& [key, score] :
         train::suggest_rows(make_row_reader(), model.get(), job.count, make_context())) {
      result.findings.push_back({key, score});
    }
    client_.send(result);
  }

 private:
  train::TrainingResult train_model(const ipc::TrainJob& job, TorchDevice device) {
    TrainOptions options = parse_train_options(job.options, parse_method(job.method));
    options.words_column = job.words_column;
    const train::RowReader read_rows = make_row_reader();
    if (options.mean_vector.extend) {
      return train::extend_with_rows(read_rows, *cache_.get_model(job.extended, client_),
                                     options.min_examples);
    }
    const FeatureSpec feature_spec = cache_.get_feature_spec(job.backbone);
    const train::TrainContext context = make_context(
        device, cache_.has_text_tower(job.backbone) ? make_text_embedder(job.backbone) : nullptr);
    if (options.linear.fine_tune) {
      const Manifest manifest =
          cache_.get_manifest(parse_backbone_specs(job.backbone).front().name);
      return train::train_fine_tuned(read_rows, manifest, feature_spec, options, context);
    }
    return train::train_from_rows(read_rows, feature_spec, options, context);
  }

  TorchDevice select_training_device() const {
    const bool allow_gpu = settings_.device != "cpu";
    const bool is_gpu = select_device(allow_gpu, /*allow_reduced_precision=*/false).is_gpu;
    return is_gpu ? TorchDevice(c10::kCUDA) : std::nullopt;
  }

  train::TrainContext make_context(TorchDevice device = {},
                                   train::TextEmbedder text_embedder = {}) {
    const auto send_progress = [this](double fraction) {
      client_.send(ipc::JobProgress{fraction});
    };
    return train::TrainContext(train::throttle_progress(send_progress), device,
                               std::move(text_embedder));
  }

  train::RowReader make_row_reader() {
    return [this](const auto& consume) {
      client_.send(ipc::RowsRequest{});
      for (;;) {
        ipc::Frame frame = client_.receive();
        const std::vector<TrainingRow>& rows = frame.as<ipc::RowBatch>().rows;
        if (rows.empty()) return;
        consume(rows);
      }
    };
  }

  train::TextEmbedder make_text_embedder(const std::string& backbone) {
    return [this, backbone](const std::vector<std::string>& names) {
      client_.send(ipc::LabelEmbeddingRequest{backbone, names});
      ipc::Frame frame = client_.receive();
      std::vector<ipc::Features>& features = frame.as<ipc::LabelEmbeddingReply>().features;
      std::vector<train::TextEmbedding> embeddings(names.size());
      for (size_t i = 0; i < names.size(); ++i) embeddings[i] = std::move(features.at(i).values);
      return embeddings;
    };
  }

  // Sets result.report to the model's summary.
  void send_model(const model::Model& model, ipc::JobResult result) {
    result.report = model.get_summary();
    const std::string bytes = model.serialize();
    client_.send(result, {{bytes}});
  }

  ipc::Channel& client_;
  const ipc::EngineSettings& settings_;
  ModelCache cache_;
};

}  // namespace

void run_job(ipc::Channel& client, const ipc::EngineSettings& settings) {
  try {
    exit_on_disconnect(client.get_socket());
    const tbb::global_control thread_limit(tbb::global_control::max_allowed_parallelism,
                                           settings.threads);
    JobRunner runner(client, settings);
    ipc::Frame frame = client.receive();
    if (frame.is<ipc::TrainJob>()) return runner.run(frame.as<ipc::TrainJob>());
    if (frame.is<ipc::DefineJob>()) return runner.run(frame.as<ipc::DefineJob>());
    if (frame.is<ipc::FindSuspectsJob>()) return runner.run(frame.as<ipc::FindSuspectsJob>());
    if (frame.is<ipc::SuggestJob>()) return runner.run(frame.as<ipc::SuggestJob>());
    runner.run(frame.as<ipc::EvaluateJob>());
  } catch (...) {
    client.send(describe_current_exception());
  }
}

}  // namespace pga::engine
