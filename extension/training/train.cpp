// annotate.train and annotate.train_wrsvm.

#include "common/text.h"
#include "extension/catalog/models.h"
#include "extension/engine/client.h"
#include "extension/pg/arguments.h"
#include "extension/pg/datum.h"
#include "extension/pg/guard.h"
#include "extension/training/feature_dataset.h"
#include "spec/input_layer.h"
#include "spec/train_options.h"

namespace pga::pg {
namespace {

// The positions of the arguments that both functions share, relative to image_column. Only
// annotate.train has words_column.
enum ArgumentOffset { kImageColumn, kLabelsColumn, kModel, kBackbone, kOptions, kWordsColumn };

SourceReader::RowFilter get_row_filter(RowInput rows) {
  switch (rows) {
    case RowInput::kAll:
      return SourceReader::RowFilter::kAll;
    case RowInput::kLabelledByWords:
      return SourceReader::RowFilter::kAllWithoutLabelsColumn;
    case RowInput::kLabelled:
    case RowInput::kClickLog:
      break;
  }
  return SourceReader::RowFilter::kLabelled;
}

SourceReader::Options get_reader_options(FunctionCallInfo fcinfo, int first_shared_argument,
                                         const TrainOptions& options) {
  const auto get_column = [&](ArgumentOffset offset) -> std::optional<std::string> {
    if (first_shared_argument + offset >= PG_NARGS()) return std::nullopt;
    return get_column_argument(fcinfo, first_shared_argument + offset);
  };
  const MethodId method = options.method;
  SourceReader::Options reader{
      .image_column = get_column(kImageColumn),
      .labels_column = get_column(kLabelsColumn),
      .group_column = options.group_column,
      .words_column = get_column(kWordsColumn),
      .needs_words = method->words == WordInput::kRequired,
      .key_column = options.key_column,
      .count_column = options.clicks.count_column,
      .is_click_log = method->rows == RowInput::kClickLog,
      .filter = get_row_filter(method->rows),
  };
  if (reader.words_column && method->words == WordInput::kRejected) {
    throw Error(sqlstate::kFeatureNotSupported,
                "method " + quote_name(method->name) + " does not read words",
                "Leave out words_column.");
  }
  if (reader.labels_column && method->rows == RowInput::kLabelledByWords) {
    throw Error(sqlstate::kInvalidParameterValue,
                "method " + quote_name(method->name) + " does not read labels",
                "Leave out labels_column, and name the words with words_column.");
  }
  return reader;
}

// `first_shared_argument` is the index of image_column.
Datum train_and_store(FunctionCallInfo fcinfo, const std::string& method_name,
                      int first_shared_argument) {
  const Oid relation = DatumGetObjectId(get_required_argument(fcinfo, 0, "source"));
  const Datum model_name = get_required_argument(fcinfo, first_shared_argument + kModel, "model");
  std::optional<std::string> backbone;
  if (!PG_ARGISNULL(first_shared_argument + kBackbone)) {
    backbone = get_backbone_argument(fcinfo, first_shared_argument + kBackbone);
  }
  ipc::TrainJob job{.options = get_options_argument(fcinfo, first_shared_argument + kOptions),
                    .method = method_name};

  // All arguments are validated before any image is read.
  check_may_store_model(model_name);
  const TrainOptions options = parse_train_options(job.options, parse_method(method_name));
  const SourceReader::Options reader_options =
      get_reader_options(fcinfo, first_shared_argument, options);
  if (!options.mean_vector.extend) {
    job.backbone = resolve_input_layer(options, backbone, ipc::kDefaultBackbone);
  } else if (backbone) {
    throw Error(sqlstate::kInvalidParameterValue, "a model keeps its backbone when it is extended",
                "Leave out backbone.");
  } else {
    job.extended = lock_model_to_extend(model_name);
    job.backbone = make_engine_client(job.extended).describe_model(job.extended).backbone;
  }
  const SourceReader source(relation, reader_options);
  job.words_column = source.get_words_column();

  TaskProgress progress("train", relation, get_utf8_text(model_name));
  FeatureDataset dataset(source, job.backbone, progress);
  ipc::Frame reply = dataset.run_job(job, job.extended);
  const ipc::JobResult& result = reply.as<ipc::JobResult>();
  warn_about_omitted_labels(result.omitted_labels, options.min_examples);
  if (!result.notice.empty()) report(NOTICE, result.notice);
  return store_model(model_name, reply.attachment, result.report, dataset.get_skipped_count());
}

}  // namespace
}  // namespace pga::pg

using namespace pga;

SQL_FUNCTION(train_wrsvm) {
  return pg::train_and_store(fcinfo, "wrsvm", /*first_shared_argument=*/1);
}

SQL_FUNCTION(train_by_method) {
  const std::string method = pg::get_utf8_text(pg::get_required_argument(fcinfo, 1, "method"));
  return pg::train_and_store(fcinfo, method, /*first_shared_argument=*/2);
}
