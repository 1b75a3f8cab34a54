#include "model/encoders/dictionary.h"

#include <algorithm>
#include <cmath>

#include "tensor/matmul.h"
#include "tensor/vector_ops.h"

namespace pga::model {
namespace {

// Below this correlation, the residual is negligible.
constexpr float kMinCorrelation = 1e-5F;
// Below this squared distance from their span, an atom is linearly dependent on the selected atoms.
constexpr float kMinSquaredDistance = 1e-4F;

// Two passes are faster than one, because the first is vectorized.
size_t find_max_magnitude_index(std::span<const float> values) {
  float max_magnitude = 0;
  const size_t size = values.size();
#pragma omp simd reduction(max : max_magnitude)
  for (size_t i = 0; i < size; ++i) {
    const float magnitude = std::abs(values[i]);
    max_magnitude = magnitude > max_magnitude ? magnitude : max_magnitude;
  }
  const auto is_max = [&](float value) { return !(std::abs(value) < max_magnitude); };
  return std::ranges::find_if(values.first(size - 1), is_max) - values.begin();
}

}  // namespace

Dictionary::Dictionary(Matrix atoms, size_t sparsity)
    : atoms_(std::move(atoms)), gram_(matmul(atoms_, transpose(atoms_))), sparsity_(sparsity) {}

std::vector<SparseCode> Dictionary::encode(ConstMatrixView descriptors) const {
  Matrix correlations = matmul(descriptors, transpose(atoms_));
  Matrix basis(sparsity_, atoms_.get_row_count());
  std::vector<SparseCode> codes(descriptors.extent(0));
  for (size_t row = 0; row < codes.size(); ++row) {
    codes[row] = run_matching_pursuit(correlations[row], basis);
  }
  return codes;
}

// Gram-Schmidt on the selected atoms. Each vector is represented by its dot products with all
// atoms: the residual by `correlations`, and each orthonormal direction by a row of `basis`.
SparseCode Dictionary::run_matching_pursuit(std::span<float> correlations, Matrix& basis) const {
  SparseCode code;
  while (code.size() < sparsity_) {
    const size_t atom = find_max_magnitude_index(correlations);
    const std::span direction = basis[code.size()];
    std::ranges::copy(gram_[atom], direction.begin());
    for (size_t i = 0; i < code.size(); ++i) add_scaled(direction, -basis[i][atom], basis[i]);
    if (std::abs(correlations[atom]) < kMinCorrelation || direction[atom] < kMinSquaredDistance) {
      break;
    }
    scale_in_place(direction, 1 / std::sqrt(direction[atom]));
    code.push_back({atom, correlations[atom] / direction[atom]});
    add_scaled(correlations, -code.back().weight, direction);
  }
  // Back substitution converts the weights of the directions to weights of the atoms.
  for (size_t i = code.size(); i-- > 0;) {
    for (const CodeTerm& later_term : std::span(code).subspan(i + 1)) {
      code[i].weight -= basis[i][later_term.atom] * later_term.weight;
    }
    code[i].weight /= basis[i][code[i].atom];
  }
  return code;
}

}  // namespace pga::model
