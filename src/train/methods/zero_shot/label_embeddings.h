#pragma once

// Embeddings of label names, from the backbone's text encoder.

#include <span>
#include <string>
#include <vector>

#include "tensor/matrix.h"
#include "train/train_context.h"

namespace pga::train {

// Returns each name's embedding minus the mean embedding of generic subjects. Some images match
// every caption better than others do, whatever their labels. After centering, a score of 0 is an
// average match.
std::vector<TextEmbedding> embed_centered(std::vector<std::string> names,
                                          const TextEmbedder& embedder);

// Returns embeddings x `feature_count`, with a row of zeros for an empty embedding.
Matrix stack_embeddings(std::span<const TextEmbedding> embeddings, size_t feature_count);

}  // namespace pga::train
