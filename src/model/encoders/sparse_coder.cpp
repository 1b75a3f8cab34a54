#include "model/encoders/sparse_coder.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/text.h"
#include "spec/train_options.h"
#include "tensor/vector_ops.h"

namespace pga::model {
namespace {

constexpr const char* kDescriptorCenterTensor = "dictionary.centre";
constexpr const char* kSparsityTensor = "dictionary.sparsity";
constexpr const char* kPoolingTensor = "dictionary.pooling";

}  // namespace

std::unique_ptr<Encoder> SparseCoder::load(TensorMap& tensors, FeatureMapShape input_shape) {
  std::vector<float> center = load_vector(tensors, kDescriptorCenterTensor, input_shape.channels);
  Matrix atoms = load_matrix(tensors, kAtomsTensor, std::nullopt, input_shape.channels);
  if (atoms.get_row_count() > kMaxAtoms) {
    throw_invalid_model(format_text(R"(tensor "{}" has {} atoms, expected at most {})",
                                    kAtomsTensor, atoms.get_row_count(), kMaxAtoms));
  }
  const size_t sparsity =
      to_checked_integer(load_scalar(tensors, kSparsityTensor), 1, kMaxSparsity, kSparsityTensor);
  Pooling pooling = Pooling::kMaxMagnitude;
  if (tensors.contains(kPoolingTensor)) {
    pooling = static_cast<Pooling>(
        to_checked_integer(load_scalar(tensors, kPoolingTensor), 0, 1, kPoolingTensor));
  }
  return std::make_unique<SparseCoder>(input_shape, std::move(center),
                                       Dictionary(std::move(atoms), sparsity), pooling);
}

std::vector<float> SparseCoder::encode(std::span<const float> feature_map) const {
  Matrix descriptors = grid_.extract_patches(feature_map);
  for (size_t row = 0; row < descriptors.get_row_count(); ++row) {
    center_and_normalize(descriptors[row], center_);
  }
  std::vector<float> pooled(get_code_size());
  for (const SparseCode& code : dictionary_.encode(descriptors)) {
    for (const auto [atom, weight] : code) {
      const float magnitude = std::abs(weight);
      pooled[atom] = pooling_ == Pooling::kSumOfSignedRoots
                         ? pooled[atom] + std::copysign(std::sqrt(magnitude), weight)
                         : std::max(pooled[atom], magnitude);
    }
  }
  return pooled;
}

void SparseCoder::save(TensorMap& tensors) const {
  tensors[kDescriptorCenterTensor] = Matrix(center_);
  tensors[kAtomsTensor] = dictionary_.get_atoms();
  tensors[kSparsityTensor] = Matrix(std::array{static_cast<float>(dictionary_.get_sparsity())});
  tensors[kPoolingTensor] = Matrix(std::array{static_cast<float>(pooling_)});
}

}  // namespace pga::model
