// Endpoints that send or receive images. This process decodes no image and forwards no stored
// bytes: the engine encodes every JPEG that is sent.

#include "cli/serve/endpoint.h"
#include "cli/serve/served_table.h"
#include "common/text.h"

namespace pga::cli::serve {
namespace {

constexpr int kMaxDisplaySide = 1280;  // In pixels.
constexpr int kUploadTopK = 8;
constexpr int kCropTopK = 100;
constexpr int kMaxCropCount = 64;

std::string get_preview(const RequestContext& context) {
  const pqxx::result result = context.query(
      R"(SELECT annotate.preview({image}, least($2::integer, $3::integer)) FROM {table}
         WHERE {matches_key} AND {image} IS NOT NULL)",
      {context.get_parameter("key"), context.find_parameter("side"), kMaxDisplaySide});
  const auto jpeg = get_first_field(result).as<pqxx::bytes>();
  return {reinterpret_cast<const char*>(jpeg.data()), jpeg.size()};
}

// The body is one image file.
std::string annotate_upload(const RequestContext& context) {
  return context.query_json(
      R"(
    SELECT json_build_object(
      'tags', annotate_image($1::bytea, $2), 'best', annotate_image($1::bytea, $2, $3),
      'preview', translate(encode(annotate.preview($1::bytea, $4), 'base64'), E'\n', '')))",
      {pqxx::binary_cast(context.body), context.table.get_model(), kUploadTopK, kMaxDisplaySide});
}

// The body is a JSON array of base64 images. Only the first kMaxCropCount are annotated.
std::string annotate_crops(const RequestContext& context) {
  // The server's error for invalid JSON quotes it, and the client libraries copy that many times.
  constexpr size_t kMaxBodyBytes = 4 << 20;
  if (context.body.size() > kMaxBodyBytes) {
    throw Error(sqlstate::kProgramLimitExceeded,
                format_text("the request body of {} bytes is larger than {} MB",
                            context.body.size(), kMaxBodyBytes >> 20));
  }
  return context.query_json(
      R"(
    SELECT json_agg(annotate_image(decode(image, 'base64'), $2, $3) ORDER BY ordinal)
    FROM json_array_elements_text(convert_from($1, 'UTF8')::json)
      WITH ORDINALITY AS crop (image, ordinal)
    WHERE ordinal <= $4)",
      {pqxx::binary_cast(context.body), context.table.get_model(), kCropTopK, kMaxCropCount});
}

}  // namespace

std::vector<Endpoint> get_image_endpoints() {
  return {{Endpoint::kRead, "image", get_preview, "image/jpeg"},
          {Endpoint::kUpload, "annotate", annotate_upload},
          {Endpoint::kUpload, "annotate-crops", annotate_crops}};
}

}  // namespace pga::cli::serve
