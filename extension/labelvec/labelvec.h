#pragma once

#include <span>
#include <vector>

#include "extension/pg/datum.h"
#include "labels/label.h"
#include "labels/vector.h"

namespace pga::pg {

// Throws for an invalid label or score, or a duplicate label.
inline Datum make_labelvec_datum(std::span<const labels::ScoredLabel> entries) {
  return make_bytea_datum(labels::encode_vector(entries));
}

// The view is valid until the current memory context is reset.
inline labels::Vector get_vector(Datum labelvec) {
  return labels::Vector(get_bytes(labelvec));
}

// Returns the entries by descending score, including those with score 0.
inline std::vector<labels::ScoredLabel> decode_labelvec(Datum labelvec) {
  return labels::decode_vector(get_vector(labelvec));
}

}  // namespace pga::pg
