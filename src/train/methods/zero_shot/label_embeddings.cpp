#include "train/methods/zero_shot/label_embeddings.h"

#include <algorithm>
#include <ranges>

#include "common/error.h"
#include "common/text.h"
#include "tensor/vector_ops.h"

namespace pga::train {
namespace {

// A broad sample of image subjects. Only the mean of their embeddings is used.
constexpr std::string_view kGenericSubjects =
    "a person,a child,a crowd,a portrait,a hand,a wedding,a party,a concert,a sport,"
    "a worker,an animal,a pet,a bird,an insect,a fish,a plant,a flower,a forest,"
    "a landscape,a coast,a mountain,a field,the weather,winter,a street,a building,"
    "a room,a kitchen,an office,a shop,a factory,a vehicle,an aircraft,a boat,a machine,"
    "a tool,a device,furniture,clothing,jewellery,a toy,a package,a meal,a drink,"
    "a vegetable,a document,a chart,a map,a screenshot,a logo,a book,a painting,"
    "a cartoon,a statue,a pattern,a texture,a medical scan,outer space,darkness,"
    "a blank background,an object,a place,an event,something";

}  // namespace

std::vector<TextEmbedding> embed_centered(std::vector<std::string> names,
                                          const TextEmbedder& embedder) {
  const size_t name_count = names.size();
  for (const auto subject : std::views::split(kGenericSubjects, ',')) {
    names.emplace_back(subject.begin(), subject.end());
  }
  std::vector<TextEmbedding> embeddings = embedder(names);
  const std::span subjects = std::span(embeddings).subspan(name_count);
  TextEmbedding mean(std::ranges::max(subjects, {}, &TextEmbedding::size).size());
  for (const TextEmbedding& subject : subjects) {
    if (!subject.empty()) add_scaled(mean, 1 / static_cast<float>(subjects.size()), subject);
  }
  embeddings.resize(name_count);
  for (TextEmbedding& embedding : embeddings) {
    if (embedding.size() == mean.size()) add_scaled(embedding, -1, mean);
  }
  return embeddings;
}

Matrix stack_embeddings(std::span<const TextEmbedding> embeddings, size_t feature_count) {
  Matrix stacked(embeddings.size(), feature_count);
  for (size_t row = 0; row < embeddings.size(); ++row) {
    if (!embeddings[row].empty() && embeddings[row].size() != feature_count) {
      throw Error(sqlstate::kNotInPrerequisiteState,
                  format_text("the backbone produces {} text features, but {} image features",
                              embeddings[row].size(), feature_count));
    }
    std::ranges::copy(embeddings[row], stacked[row].begin());
  }
  return stacked;
}

}  // namespace pga::train
