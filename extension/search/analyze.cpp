// Computes the statistics that statistics.h describes.

#include "labels/statistics/associations.h"

#include "extension/labelvec/type_support.h"
#include "extension/search/statistics.h"

extern "C" {
#include <catalog/pg_collation_d.h>
#include <catalog/pg_operator_d.h>
#include <commands/vacuum.h>
}

namespace pga::pg {
namespace {

// As for arrays and tsvector.
constexpr int kLabelsPerStatisticsTarget = 10;
// The whole sample at the default statistics target.
constexpr int kMaxRowsForPairs = 30000;

// The same function for every column of the type.
AnalyzeAttrComputeStatsFunc compute_standard_statistics = nullptr;

int get_statistics_target(const VacAttrStats& stats) {
#if PG_VERSION_NUM >= 170000
  return stats.attstattarget;
#else
  return stats.attr->attstattarget;
#endif
}

// The standard statistics take three of the five slots at most.
int fill_next_slot(VacAttrStats& stats, int16 kind, const std::vector<float>& numbers,
                   Oid varlena_type, const std::vector<Datum>& values) {
  int slot = 0;
  while (stats.stakind[slot] != 0) ++slot;
  stats.stakind[slot] = kind;
  stats.stanumbers[slot] = copy_to_memory_context(numbers);
  stats.numnumbers[slot] = static_cast<int>(numbers.size());
  stats.stavalues[slot] = copy_to_memory_context(values);
  stats.numvalues[slot] = static_cast<int>(values.size());
  stats.statypid[slot] = varlena_type;
  stats.statyplen[slot] = -1;
  stats.statypbyval[slot] = false;
  stats.statypalign[slot] = TYPALIGN_INT;
  return slot;
}

void store_statistics(VacAttrStats& stats, const labels::Frequencies& label_frequencies,
                      std::span<const labels::Association> associations) {
  std::vector<Datum> texts;
  std::vector<float> frequencies;
  std::vector<float> fractions;
  for (const labels::LabelFrequency& entry : label_frequencies.most_common) {
    texts.push_back(make_text_datum(entry.label));
    frequencies.push_back(entry.frequency);
    fractions.insert(fractions.end(), entry.fractions.begin(), entry.fractions.end());
  }
  frequencies.insert(frequencies.end(), {label_frequencies.cutoff, std::ranges::max(frequencies)});
  const int slot = fill_next_slot(stats, STATISTIC_KIND_MCELEM, frequencies, TEXTOID, texts);
  stats.staop[slot] = TextEqualOperator;
  stats.stacoll[slot] = DEFAULT_COLLATION_OID;

  const Datum packed = make_bytea_datum(
      {reinterpret_cast<const char*>(associations.data()), associations.size_bytes()});
  fill_next_slot(stats, kLabelDetailsKind, fractions, BYTEAOID, {packed});
}

void compute_statistics(VacAttrStats* stats, AnalyzeAttrFetchFunc fetch, int sample_row_count,
                        double total_row_count) {
  compute_standard_statistics(stats, fetch, sample_row_count, total_row_count);
  guard([&] {
    const auto add_rows = [&](auto& counter, int stride) {
      for (int row = 0; row < sample_row_count; row += stride) {
        check_for_interrupts();
        bool is_null = false;
        const Datum value = call([&] { return fetch(stats, row, &is_null); });
        if (!is_null) counter.add(labels::Vector(DetoastedDatum(value).get_bytes()));
      }
    };
    labels::FrequencyCounter frequency_counter(get_statistics_target(*stats) *
                                               kLabelsPerStatisticsTarget);
    add_rows(frequency_counter, 1);
    const labels::Frequencies label_frequencies = frequency_counter.finish();
    if (label_frequencies.most_common.empty()) return;
    labels::PairCounter pair_counter(label_frequencies.most_common);
    add_rows(pair_counter, 1 + (sample_row_count - 1) / kMaxRowsForPairs);

    MemoryContext caller_context = MemoryContextSwitchTo(stats->anl_context);
    store_statistics(*stats, label_frequencies, pair_counter.finish(check_for_interrupts));
    MemoryContextSwitchTo(caller_context);
  });
}

}  // namespace

SQL_FUNCTION(labelvec_analyze) {
  auto* stats = reinterpret_cast<VacAttrStats*>(PG_GETARG_POINTER(0));
  if (!call([&] { return std_typanalyze(stats); })) PG_RETURN_BOOL(false);
  compute_standard_statistics = stats->compute_stats;
  stats->compute_stats = compute_statistics;
  PG_RETURN_BOOL(true);
}

}  // namespace pga::pg
