// annotate.define: creates a zero-shot model from label names.

#include <tuple>
#include <unordered_set>

#include "common/text.h"
#include "common/unicode.h"
#include "extension/catalog/models.h"
#include "extension/engine/client.h"
#include "extension/pg/arguments.h"
#include "extension/pg/datum.h"
#include "extension/training/feature_dataset.h"
#include "ipc/engine_client.h"
#include "spec/train_options.h"

extern "C" {
#include <utils/array.h>
}

namespace pga::pg {
namespace {

// Checks the length first, so that a huge array is not deconstructed.
std::vector<std::optional<Datum>> get_bounded_elements(Datum array) {
  const size_t count = call([&] {
    const ArrayType* detoasted = DatumGetArrayTypeP(array);
    return ArrayGetNItems(ARR_NDIM(detoasted), ARR_DIMS(detoasted));
  });
  if (count <= kMaxEmbeddedLabels) return get_array_elements(array);
  throw Error(sqlstate::kProgramLimitExceeded,
              "cannot define more than " + format_count(kMaxEmbeddedLabels, "label"));
}

std::vector<std::string> parse_label_names(Datum array) {
  std::vector<std::string> names;
  std::unordered_set<std::string> keys;
  for (const std::optional<Datum>& element : get_bounded_elements(array)) {
    if (!element) throw Error(sqlstate::kNullValueNotAllowed, "a label must not be null");
    const std::string label = get_utf8_text(*element);
    if (!keys.insert(labels::make_checked_key(label)).second) {
      throw Error(sqlstate::kInvalidParameterValue,
                  "label " + quote_excerpt(label) + " is repeated",
                  "Labels match without regard to case, outer spaces or Unicode form.");
    }
    names.emplace_back(labels::trim_whitespace(label));
  }
  if (names.empty()) throw Error(sqlstate::kInvalidParameterValue, "labels must not be empty");
  return names;
}

// A NULL or blank description leaves the label's name as its description.
void set_descriptions(ipc::DefineJob& job, Datum array) {
  const std::vector<std::optional<Datum>> descriptions = get_bounded_elements(array);
  if (descriptions.size() != job.labels.size()) {
    throw Error(sqlstate::kInvalidParameterValue,
                "found " + format_count(std::ssize(descriptions), "description") + " for " +
                    format_count(std::ssize(job.labels), "label"),
                "Give NULL for a label that needs none.");
  }
  for (size_t i = 0; i < descriptions.size(); ++i) {
    const std::optional<Datum>& element = descriptions[i];
    const std::string description = element ? get_utf8_text(*element) : "";
    if (description.size() > labels::kMaxLabelBytes) {
      throw Error(sqlstate::kProgramLimitExceeded,
                  "the description of label " + quote_excerpt(job.labels[i]) + " is longer than " +
                      format_count(labels::kMaxLabelBytes, "byte"));
    }
    if (!labels::trim_whitespace(description).empty()) job.descriptions[i] = description;
  }
}

}  // namespace
}  // namespace pga::pg

using namespace pga;

SQL_FUNCTION(define_model) {
  const Datum model = pg::get_required_argument(fcinfo, 1, "model");
  pg::check_may_store_model(model);
  ipc::DefineJob job{
      .backbone = pg::get_backbone_argument(fcinfo, 5, ipc::kDefaultTextBackbone),
      .options = pg::get_options_argument(fcinfo, 6),
      .labels = pg::parse_label_names(pg::get_required_argument(fcinfo, 0, "labels"))};
  job.descriptions = job.labels;
  if (!PG_ARGISNULL(2)) pg::set_descriptions(job, PG_GETARG_DATUM(2));
  const SamplingOptions options = parse_sampling_options(job.options, "annotate.define");
  std::optional<pg::SourceReader> reader;
  if (!PG_ARGISNULL(3)) {
    reader.emplace(
        PG_GETARG_OID(3),
        pg::SourceReader::Options{.image_column = pg::get_column_argument(fcinfo, 4),
                                  .key_column = options.key_column,
                                  .filter = pg::SourceReader::RowFilter::kAllWithoutLabelsColumn,
                                  .sample_size = options.max_rows,
                                  .sample_seed = options.seed});
  } else if (!PG_ARGISNULL(4)) {
    throw Error(sqlstate::kInvalidParameterValue, "image_column needs a source");
  }
  // Fails before any image is read if the tokenizer is missing.
  std::ignore = pg::make_engine_client().process_input(ipc::EmbedText{job.backbone}, "a");

  pg::TaskProgress progress("define", reader ? reader->get_relation() : InvalidOid,
                            pg::get_utf8_text(model));
  pg::FeatureDataset dataset =
      reader ? pg::FeatureDataset(*reader, job.backbone, progress) : pg::FeatureDataset(progress);
  ipc::Frame reply = dataset.run_job(job);
  return pg::store_model(model, reply.attachment, reply.as<ipc::JobResult>().report,
                         dataset.get_skipped_count());
}
