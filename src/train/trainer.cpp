#include "train/trainer.h"

#include <array>
#include <utility>

namespace pga::train {
namespace {

// These references also make the linker keep each method's object file.
template <size_t... Index>
constexpr auto list_trainer_factories(std::index_sequence<Index...> /*indices*/) {
  return std::array{&make_trainer<MethodId(Index)>...};
}

}  // namespace

Trainer get_trainer(MethodId method) {
  static constexpr auto kFactories =
      list_trainer_factories(std::make_index_sequence<kMethodDescriptors.size()>());
  return kFactories[method.index]();
}

Candidate prepare_candidate(const TrainingTask& task, const TrainContext& context) {
  return get_trainer(task.options.method).prepare(task, context);
}

Candidate prepare_candidate(MethodId method, TrainingTask task, const TrainContext& context) {
  task.options.method = method;
  return prepare_candidate(task, context);
}

}  // namespace pga::train
