// The binary form of a labelvec: a version byte, an int32 count, and for each label, by descending
// score, an int32 length, the text and a float4 score.

#include "extension/labelvec/labelvec.h"
#include "extension/labelvec/type_support.h"

extern "C" {
#include <libpq/pqformat.h>
}

namespace pga::pg {

SQL_FUNCTION(labelvec_recv) {
  StringInfo message = begin_receive(fcinfo, "labelvec");
  const auto receive_int = [&] { return call([&] { return pq_getmsgint(message, 4); }); };
  const std::size_t count = receive_int();
  labels::check_label_count(count);
  std::vector<labels::ScoredLabel> entries(count);
  for (labels::ScoredLabel& entry : entries) {
    check_for_interrupts();
    entry.label = receive_text(message, static_cast<int>(receive_int()));
    entry.score = call([&] { return pq_getmsgfloat4(message); });
  }
  return make_labelvec_datum(entries);
}

SQL_FUNCTION(labelvec_send) {
  const std::vector<labels::ScoredLabel> entries = decode_labelvec(PG_GETARG_DATUM(0));
  StringInfoData message = begin_send();
  call([&] { pq_sendint32(&message, entries.size()); });
  for (const labels::ScoredLabel& entry : entries) {
    check_for_interrupts();
    const char* label = to_server_encoding(entry.label);
    call([&] {
#if PG_VERSION_NUM >= 170000
      pq_sendcountedtext(&message, label, static_cast<int>(strlen(label)));
#else
      pq_sendcountedtext(&message, label, static_cast<int>(strlen(label)), false);
#endif
      pq_sendfloat4(&message, entry.score);
    });
  }
  PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

}  // namespace pga::pg
