// annotate.suspects (label error detection) and annotate.suggest (active learning).

#include "common/text.h"
#include "extension/catalog/models.h"
#include "extension/engine/client.h"
#include "extension/pg/arguments.h"
#include "extension/pg/datum.h"
#include "extension/training/feature_dataset.h"
#include "ipc/engine_client.h"
#include "spec/train_options.h"

extern "C" {
#include <funcapi.h>
#include <utils/tuplestore.h>
}

namespace pga::pg {
namespace {

void check_has_key(const SourceReader& reader) {
  if (reader.has_key()) return;
  throw Error(sqlstate::kUndefinedColumn,
              reader.get_relation_name() + " has no key that you may read",
              "Give it a primary key, or name a column with the option key_column.");
}

// `to_values` returns the columns of a finding's row, at most four. The first is its key.
Datum return_findings(FunctionCallInfo fcinfo, std::span<const ipc::Finding> findings,
                      const std::function<std::vector<Datum>(const ipc::Finding&)>& to_values) {
  call([&] { InitMaterializedSRF(fcinfo, 0); });
  const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  for (const ipc::Finding& finding : findings) {
    std::vector<Datum> values = to_values(finding);
    bool nulls[] = {finding.key.empty(), false, false, false};
    call([&] { tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls); });
  }
  return 0;
}

}  // namespace
}  // namespace pga::pg

using namespace pga;

SQL_FUNCTION(find_suspects) {
  const Oid source = DatumGetObjectId(pg::get_required_argument(fcinfo, 0, "source"));
  const ipc::FindSuspectsJob job{pg::get_options_argument(fcinfo, 4)};
  const auto options = parse_suspects_options(job.options).training;
  const pg::SourceReader reader(source, {.image_column = pg::get_column_argument(fcinfo, 1),
                                         .labels_column = pg::get_column_argument(fcinfo, 2),
                                         .group_column = options.group_column,
                                         .key_column = options.key_column});
  pg::check_has_key(reader);

  pg::TaskProgress progress("suspects", source, {});
  ipc::Frame reply =
      pg::FeatureDataset(reader, pg::get_backbone_argument(fcinfo, 3), progress).run_job(job);
  const ipc::JobResult& result = reply.as<ipc::JobResult>();
  pg::warn_about_omitted_labels(result.omitted_labels, options.min_examples);
  return pg::return_findings(fcinfo, result.findings, [](const ipc::Finding& suspect) {
    return std::vector{pg::make_text_datum(suspect.key), pg::make_text_datum(suspect.label),
                       pg::make_text_datum(suspect.is_listed ? "wrong" : "missing"),
                       Float4GetDatum(suspect.score)};
  });
}

SQL_FUNCTION(suggest_rows) {
  const Oid source = DatumGetObjectId(pg::get_required_argument(fcinfo, 0, "source"));
  const int count = DatumGetInt32(pg::get_required_argument(fcinfo, 1, "count"));
  if (count < 1) {
    throw Error(sqlstate::kInvalidParameterValue,
                "count must be at least 1, not " + std::to_string(count));
  }
  const Datum model = pg::get_required_argument(fcinfo, 2, "model");
  const ipc::SuggestJob job{pg::resolve_model_hash(model), count};
  const SamplingOptions options =
      parse_sampling_options(pg::get_options_argument(fcinfo, 5), "annotate.suggest");
  if (count > options.max_rows) {
    throw Error(
        sqlstate::kInvalidParameterValue,
        "count must not exceed the option max_rows, which is " + std::to_string(options.max_rows));
  }
  const pg::SourceReader reader(source, {.image_column = pg::get_column_argument(fcinfo, 3),
                                         .labels_column = pg::get_column_argument(fcinfo, 4),
                                         .key_column = options.key_column,
                                         .filter = pg::SourceReader::RowFilter::kSample,
                                         .sample_size = options.max_rows,
                                         .sample_seed = options.seed});
  pg::check_has_key(reader);

  pg::TaskProgress progress("suggest", source, pg::get_utf8_text(model));
  const std::string backbone = pg::make_engine_client(job.model).describe_model(job.model).backbone;
  ipc::Frame reply = pg::FeatureDataset(reader, backbone, progress).run_job(job, job.model);
  const std::vector<ipc::Finding>& findings = reply.as<ipc::JobResult>().findings;
  if (findings.empty()) {
    pg::report(NOTICE, "found no image in " + reader.get_relation_name() + " whose column " +
                           quote_name(reader.get_labels_column()) + " is unlabelled");
  }
  return pg::return_findings(fcinfo, findings, [](const ipc::Finding& suggestion) {
    return std::vector{pg::make_text_datum(suggestion.key), Float4GetDatum(suggestion.score)};
  });
}
