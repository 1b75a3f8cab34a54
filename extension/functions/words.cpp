#include "extension/functions/words.h"

#include "extension/pg/datum.h"

extern "C" {
#include <utils/array.h>
#include <utils/jsonb.h>
#include <utils/lsyscache.h>
}

namespace pga::pg {

std::vector<std::string> get_text_elements(Datum value, Oid type) {
  Datum* values = &value;
  bool is_null = false;
  bool* nulls = &is_null;
  int count = 1;
  FmgrInfo output_function;
  call([&] {
    if (const Oid element_type = get_base_element_type(type); OidIsValid(element_type)) {
      int16 length = 0;
      bool by_value = false;
      char alignment = 0;
      get_typlenbyvalalign(element_type, &length, &by_value, &alignment);
      deconstruct_array(DatumGetArrayTypeP(value), element_type, length, by_value, alignment,
                        &values, &nulls, &count);
      type = element_type;
    }
    Oid output_function_oid = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output_function_oid, &is_varlena);
    fmgr_info(output_function_oid, &output_function);
  });
  std::vector<std::string> texts;
  for (int i = 0; i < count; ++i) {
    if (!nulls[i])
      texts.push_back(
          to_utf8(call([&] { return OutputFunctionCall(&output_function, values[i]); })));
  }
  return texts;
}

std::optional<std::string> find_words_column(Datum jsonb) {
  constexpr std::string_view kKey = "words_column";
  const JsonbValue* member = call([&] {
    Jsonb* document = DatumGetJsonbP(jsonb);
    return JB_ROOT_IS_OBJECT(document)
               ? getKeyJsonValueFromContainer(&document->root, kKey.begin(), kKey.size(), nullptr)
               : nullptr;
  });
  if (member == nullptr || member->type != jbvString) return std::nullopt;
  return to_utf8({member->val.string.val, static_cast<size_t>(member->val.string.len)});
}

}  // namespace pga::pg
