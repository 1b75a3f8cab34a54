#include "engine/admission.h"

#include "common/text.h"
#include "engine/isolation/decode_timeout.h"
#include "image/preview.h"

namespace pga::engine {
namespace {

// An image that needs less is not at fault for a memory limit that is too low.
constexpr size_t kMinRejectedBytes = 256 << 20;

image::DecodingCost estimate_cost(const Item& item, size_t memory_limit) {
  const DecodeTimeout timeout(item);
  const std::string_view bytes = item.get_input().bytes;
  const auto* preview = std::get_if<ipc::MakePreview>(&item.request->operation);
  const image::DecodingCost cost =
      preview != nullptr
          ? image::estimate_preview_cost(bytes, preview->max_side)
          : image::estimate_decoding_cost(bytes, item.request->backbone->get_input_size());
  if (cost.memory <= std::max(memory_limit, kMinRejectedBytes)) return cost;
  throw Error(sqlstate::kDataException,
              format_text("image needs about {} MB to decode, more than pg_annotate.max_memory",
                          cost.memory >> 20),
              "Raise that setting, or store a scaled-down copy of the image.");
}

}  // namespace

void admit_input(const std::shared_ptr<Request>& request, std::string_view bytes,
                 std::vector<std::string> words, size_t memory_limit) {
  const Item item{request, request->inputs.size()};
  Input& input = request->inputs.emplace_back(bytes);
  request->outcomes.emplace_back();
  if (request->model && request->model->get_head().reads_words()) input.words = std::move(words);
  const bool is_image = !request->is<ipc::LabelFeatures>() && !request->text_embedder;
  // An exclusive request's image may crash a parser, so it is not read until nothing else runs.
  if (!is_image || request->is_exclusive()) return;
  try {
    input.cost = estimate_cost(item, memory_limit);
  } catch (const Error& error) {
    item.set_failure(ipc::Failure::from_error(error));
  }
}

}  // namespace pga::engine
