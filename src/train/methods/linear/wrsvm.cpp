// The weighted-ranking SVM, which is the default method. wrsvm_solver.h states its objective.

#include "train/methods/linear/network_method.h"
#include "train/solvers/wrsvm_solver.h"

namespace pga::train {
namespace {

Candidate prepare_wrsvm(const TrainingTask& task, const TrainContext& context) {
  return prepare_network_method(task, fit_wrsvm, kDefaultWrsvmRegularization, context);
}

}  // namespace

template <>
Trainer make_trainer<"wrsvm">() {
  return {.prepare = prepare_wrsvm};
}

}  // namespace pga::train
