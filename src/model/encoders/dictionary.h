#pragma once

// Sparse coding. With atoms as the rows of D, a descriptor x gets the code c that minimizes
//
//   |x - c D|^2  subject to at most `sparsity` nonzero weights in c.

#include <span>
#include <vector>

#include "tensor/matrix.h"

namespace pga::model {

struct CodeTerm {
  size_t atom = 0;
  float weight = 0;
};
using SparseCode = std::vector<CodeTerm>;

class Dictionary {
 public:
  // `atoms` is atoms x descriptor size, with rows of unit L2 norm.
  Dictionary(Matrix atoms, size_t sparsity);

  const Matrix& get_atoms() const { return atoms_; }
  size_t get_sparsity() const { return sparsity_; }

  // One code per row of `descriptors`, by orthogonal matching pursuit.
  std::vector<SparseCode> encode(ConstMatrixView descriptors) const;

 private:
  SparseCode run_matching_pursuit(std::span<float> correlations, Matrix& basis) const;

  Matrix atoms_;
  Matrix gram_;
  size_t sparsity_;
};

}  // namespace pga::model
