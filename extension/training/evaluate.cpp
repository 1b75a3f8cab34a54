// annotate.evaluate.

#include "common/text.h"
#include "extension/catalog/catalog_call.h"
#include "extension/catalog/models.h"
#include "extension/catalog/table_columns.h"
#include "extension/engine/client.h"
#include "extension/functions/words.h"
#include "extension/pg/arguments.h"
#include "extension/pg/datum.h"
#include "extension/training/feature_dataset.h"
#include "ipc/engine_client.h"

extern "C" {
#include <utils/fmgrprotos.h>
}

namespace pga::pg {
namespace {

// A model that reads words gets them from the column whose name it was trained with.
std::optional<std::string> choose_words_column(const ipc::ModelDescription& model, Oid source,
                                               const std::optional<std::string>& labels_column) {
  const char* summary = to_server_encoding(model.summary);
  std::optional<std::string> name = find_words_column(
      call([&] { return DirectFunctionCall1(jsonb_in, CStringGetDatum(summary)); }));
  if (!name) return std::nullopt;
  const TableColumns columns(source);
  if (name != labels_column && columns.has_words_column(*name)) return name;
  report(NOTICE, "scoring the images without words: " + columns.get_relation_name() +
                     " has no words column " + quote_name(*name));
  return std::nullopt;
}

}  // namespace
}  // namespace pga::pg

using namespace pga;

SQL_FUNCTION(evaluate_model) {
  const Oid source = DatumGetObjectId(pg::get_required_argument(fcinfo, 0, "source"));
  const Datum model = pg::get_required_argument(fcinfo, 1, "model");
  const ipc::EvaluateJob job{pg::resolve_model_hash(model), pg::get_top_k_argument(fcinfo, 2)};
  const ipc::ModelDescription description =
      pg::make_engine_client(job.model).describe_model(job.model);
  const pg::SourceReader reader(
      source, {.image_column = pg::get_column_argument(fcinfo, 3),
               .labels_column = pg::get_column_argument(fcinfo, 4),
               .words_column = pg::choose_words_column(description, source,
                                                       pg::get_column_argument(fcinfo, 4))});

  pg::TaskProgress progress("evaluate", source, pg::get_utf8_text(model));
  pg::FeatureDataset dataset(reader, description.backbone, progress);
  ipc::Frame reply = dataset.run_job(job, job.model);
  return pg::return_nullable(
      fcinfo,
      pg::call_catalog("evaluation", {pg::make_text_datum(reply.as<ipc::JobResult>().report),
                                      Int64GetDatum(dataset.get_skipped_count())}));
}
