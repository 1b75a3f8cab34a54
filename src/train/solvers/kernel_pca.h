#pragma once

// Ridge regression on the leading principal components of the image kernel. With U the components
// whose eigenvalue is at least 0.5, x_i a row's image features and t_i its target, it minimizes
//
//   sum_i (t_i - a . U x_i)^2 + |a|^2
//
// The other components are specific to single images, and would let the fit memorize its teacher's
// errors.

#include "train/solvers/two_view_svm.h"

namespace pga::train {

class KernelPca {
 public:
  // `data` must outlive this.
  KernelPca(const TwoViewData& data, const TrainContext& context);

  // The target is 1 where a row has the label, and otherwise the teacher's estimate, clamped to
  // [0, 1]. Returns weights on the image features, as labels x rank.
  Matrix distill(const TwoViewSvms& teacher, const TwoViewSplit& split,
                 const TrainContext& context) const;

 private:
  const TwoViewData& data_;
  Matrix components_;  // components x rank
  std::vector<float> eigenvalues_;
};

}  // namespace pga::train
