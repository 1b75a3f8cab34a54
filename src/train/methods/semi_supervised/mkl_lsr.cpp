// MKL+LSR: a teacher SVM on images and words scores all rows, and is distilled into a least-squares
// regression on images. Unlike hard pseudo-labels, the scores preserve the teacher's confidence.

#include "train/methods/semi_supervised/two_view_method.h"
#include "train/solvers/kernel_pca.h"

namespace pga::train {
namespace {

Candidate prepare_mkl_lsr(const TrainingTask& task, const TrainContext& context) {
  const TwoViewData data(task, context.subrange(0, 0.3));
  const KernelPca pca(data, context.subrange(0.3, 0.5));
  const SvmSettings teacher{SvmInputs::kBoth,
                            task.options.regularization.value_or(kDefaultSvmRegularization)};
  const auto fit = [&](const TwoViewSplit& split, const TrainContext& fit_context) {
    return pca.distill(fit_svms(data, teacher, split, fit_context.subrange(0, 0.8)), split,
                       fit_context.subrange(0.8, 1));
  };
  return prepare_image_only_model(data, teacher.regularization, fit, context.subrange(0.5, 1));
}

}  // namespace

template <>
Trainer make_trainer<"mkl_lsr">() {
  return {.prepare = prepare_mkl_lsr};
}

}  // namespace pga::train
