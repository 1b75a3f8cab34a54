// The B-tree and hash operator classes.

#include <bit>

#include "extension/labelvec/type_support.h"
#include "labels/vector.h"

extern "C" {
#include <common/hashfn.h>
}

namespace pga::pg {
namespace {

int compare_arguments(FunctionCallInfo fcinfo) {
  const DetoastedDatum left(PG_GETARG_DATUM(0));
  const DetoastedDatum right(PG_GETARG_DATUM(1));
  return labels::compare(labels::Vector(left.get_bytes()), labels::Vector(right.get_bytes()));
}

uint64 hash_vector(Datum labelvec, uint64 seed) {
  const DetoastedDatum stored(labelvec);
  const labels::Vector vector(stored.get_bytes());
  uint64 hash = seed;
  for (std::size_t i = 0; i < vector.size(); ++i) {
    hash = hash_bytes_uint32_extended(vector.get_key(i).hash(), hash);
    hash = hash_bytes_uint32_extended(std::bit_cast<uint32>(vector.get_score(i)), hash);
  }
  return hash;
}

}  // namespace

SQL_FUNCTION(labelvec_cmp) {
  PG_RETURN_INT32(compare_arguments(fcinfo));
}

SQL_FUNCTION(labelvec_eq) {
  PG_RETURN_BOOL(compare_arguments(fcinfo) == 0);
}

SQL_FUNCTION(labelvec_ne) {
  PG_RETURN_BOOL(compare_arguments(fcinfo) != 0);
}

SQL_FUNCTION(labelvec_lt) {
  PG_RETURN_BOOL(compare_arguments(fcinfo) < 0);
}

SQL_FUNCTION(labelvec_le) {
  PG_RETURN_BOOL(compare_arguments(fcinfo) <= 0);
}

SQL_FUNCTION(labelvec_gt) {
  PG_RETURN_BOOL(compare_arguments(fcinfo) > 0);
}

SQL_FUNCTION(labelvec_ge) {
  PG_RETURN_BOOL(compare_arguments(fcinfo) >= 0);
}

SQL_FUNCTION(labelvec_hash) {
  PG_RETURN_UINT32(static_cast<uint32>(hash_vector(PG_GETARG_DATUM(0), 0)));
}

SQL_FUNCTION(labelvec_hash_extended) {
  PG_RETURN_UINT64(hash_vector(PG_GETARG_DATUM(0), PG_GETARG_INT64(1)));
}

}  // namespace pga::pg
