// The nearest-neighbor methods 2pknn, jec and mbrm. They store their training images, and differ
// only in the voting rule, which model/heads/neighbor_head.h defines. Hyperparameters and
// calibration are fitted by leave-one-group-out validation.

#include <algorithm>
#include <iterator>
#include <random>
#include <unordered_map>

#include "model/heads/neighbor_head.h"
#include "tensor/compute_device.h"
#include "train/data/normalization.h"
#include "train/methods/neighbors/reference_sampling.h"
#include "train/trainer.h"

namespace pga::train {
namespace {

using model::NeighborIndex;
using model::VoteSettings;
using model::VotingRule;

// These bound the time and memory of training for any size of table.
constexpr size_t kMaxMatrixSize = 32'000'000;
constexpr size_t kMaxQueries = 20'000;
constexpr size_t kMaxQueryScores = 8'000'000;
constexpr size_t kQueriesPerBlock = 64;

constexpr double kSearchFactor = 2;

// A sample of training rows, with their similarities to the references outside their own groups.
class LeaveOneGroupOut {
 public:
  // `index` was built from `references`.
  LeaveOneGroupOut(const TrainingTask& task, const ExampleRefs& references,
                   const NeighborIndex& index)
      : set_(task.set), index_(index) {
    const auto has_several_groups = [&](std::span<const int> rows) {
      return std::ranges::any_of(
          rows, [&](int row) { return references[row]->group != references[rows[0]]->group; });
    };
    for (size_t label = 0; label < index.get_label_count(); ++label) {
      informative_.push_back(has_several_groups(index.get_rows_with_label(label)));
    }
    if (!has_several_groups(index.get_all_rows())) return;

    const size_t query_count =
        std::min({kMaxQueries, kMaxQueryScores / index.get_label_count(),
                  kMaxMatrixSize / std::max(references.size(), set_.get_feature_count())});
    std::mt19937_64 random(task.options.seed);
    std::ranges::sample(get_example_refs(set_), std::back_inserter(queries_),
                        static_cast<int64_t>(query_count), random);
    similarities_ = index.compute_similarities(unpack_normalized(queries_, index.get_center()));
    exclude_own_groups(references);
  }

  ValidationResult validate(const VotingRule& rule, const VoteSettings& settings,
                            const TrainContext& context) const {
    Matrix margins(queries_.size(), index_.get_label_count());
    for_each_block((queries_.size() + kQueriesPerBlock - 1) / kQueriesPerBlock, [&](size_t block) {
      const size_t end = std::min(queries_.size(), (block + 1) * kQueriesPerBlock);
      for (size_t query = block * kQueriesPerBlock; query < end; ++query) {
        std::ranges::copy(model::compute_vote_margins(rule, index_, similarities_[query], settings),
                          margins[query].begin());
      }
    });
    return validate_margins(set_, {queries_, std::move(margins), informative_},
                            context.subrange(0.5, 1));
  }

 private:
  void exclude_own_groups(const ExampleRefs& references) {
    std::unordered_multimap<size_t, size_t> rows_by_group;
    for (size_t row = 0; row < references.size(); ++row) {
      rows_by_group.emplace(references[row]->group, row);
    }
    for (size_t query = 0; query < queries_.size(); ++query) {
      const auto [first, last] = rows_by_group.equal_range(queries_[query]->group);
      for (auto member = first; member != last; ++member) {
        similarities_[query][member->second] = model::kExcludedSimilarity;
      }
    }
  }

  const TrainingSet& set_;
  const NeighborIndex& index_;
  std::vector<bool> informative_;
  ExampleRefs queries_;
  Matrix similarities_;  // queries x references
};

// The search starts at `initial`, in which 0 marks a hyperparameter that `rule` does not use.
Candidate prepare_neighbor_method(const TrainingTask& task, const VotingRule& rule,
                                  const VoteSettings& initial, const TrainContext& context) {
  const NeighborOptions& options = task.options.neighbors;
  const size_t max_references =
      std::clamp<size_t>(kMaxMatrixSize / task.set.get_feature_count(), 2, options.max_examples);
  const ExampleRefs references = sample_references(task.set, max_references, task.options.seed);
  const auto index = std::make_shared<const NeighborIndex>(
      build_neighbor_index(references, task.set.vocabulary.size(), context.subrange(0, 0)));
  const LeaveOneGroupOut validator(task, references, *index);

  TrialRunner trials(context.subrange(0.2, 1), /*progress_per_trial=*/0.25);
  VoteSettings best;
  const auto try_settings = [&](const VoteSettings& settings) {
    const bool is_best = trials.run_trial([&](const TrainContext& trial_context) {
      return validator.validate(rule, settings, trial_context);
    });
    if (is_best) best = settings;
    return is_best;
  };
  try_settings({options.neighbor_count.value_or(initial.neighbor_count),
                options.sharpness.value_or(initial.sharpness), options.smoothing});
  if (!options.sharpness && best.sharpness > 0) {
    search_log_scale(best.sharpness, kSearchFactor, [&](double sharpness) {
      return try_settings({best.neighbor_count, sharpness, best.smoothing});
    });
  }
  if (!options.neighbor_count && best.neighbor_count > 0) {
    search_log_scale(best.neighbor_count, kSearchFactor, [&](double count) {
      return count >= 1 && try_settings({static_cast<int>(count), best.sharpness, best.smoothing});
    });
  }

  Candidate candidate{.settings = task.options, .validation = std::move(trials).take_best()};
  candidate.settings.neighbors = {.max_examples = static_cast<int>(max_references),
                                  .neighbor_count = best.neighbor_count,
                                  .sharpness = best.sharpness,
                                  .smoothing = best.smoothing};
  candidate.fit = [&rule, index, best,
                   calibration = candidate.validation.calibration](const TrainContext&) {
    return std::make_unique<model::NeighborHead>(rule, index, best, calibration);
  };
  return candidate;
}

Candidate prepare_two_pass_knn(const TrainingTask& task, const TrainContext& context) {
  return prepare_neighbor_method(task, model::kTwoPassKnnRule,
                                 {.neighbor_count = 4, .sharpness = 16}, context);
}

Candidate prepare_jec(const TrainingTask& task, const TrainContext& context) {
  return prepare_neighbor_method(task, model::kJecRule, {.neighbor_count = 8}, context);
}

Candidate prepare_mbrm(const TrainingTask& task, const TrainContext& context) {
  return prepare_neighbor_method(task, model::kMbrmRule, {.sharpness = 16}, context);
}

}  // namespace

template <>
Trainer make_trainer<"2pknn">() {
  return {.prepare = prepare_two_pass_knn};
}

template <>
Trainer make_trainer<"jec">() {
  return {.prepare = prepare_jec};
}

template <>
Trainer make_trainer<"mbrm">() {
  return {.prepare = prepare_mbrm};
}

}  // namespace pga::train
