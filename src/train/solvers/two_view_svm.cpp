#include "train/solvers/two_view_svm.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "model/word_index.h"
#include "tensor/compute_device.h"
#include "tensor/matmul.h"
#include "tensor/vector_ops.h"
#include "train/parallel_tasks.h"

namespace pga::train {
namespace {

// The largest violation of a row's optimality condition at convergence, in the units of f.
constexpr float kDualTolerance = 0.002F;
// The epoch limit is the larger of these two budgets. A large table has more redundant rows, and
// therefore needs fewer epochs.
constexpr size_t kDualEpochBudget = 10;
constexpr size_t kDualStepBudget = 20'000;

// A row's sparse bag-of-words vector, without the word that is masked for one label.
class MaskedWordVector {
 public:
  MaskedWordVector(const Example& row, const SvmSettings& settings, size_t label)
      : words_(row.words),
        masked_word_(settings.masked_words.empty() ? std::nullopt : settings.masked_words[label]),
        value_(
            model::compute_word_value(words_.size() - std::ranges::count(words_, masked_word_))) {}

  float get_squared_norm() const { return value_ > 0 ? 1 : 0; }

  // The masked word's weight is always 0, so it needs no test here.
  float dot(std::span<const float> weights) const {
    float sum = 0;
    for (const int word : words_) sum += weights[word];
    return value_ * sum;
  }

  // weights += factor * this vector
  void add_scaled_to(std::span<float> weights, float factor) const {
    for (const int word : words_) {
      if (word != masked_word_) weights[word] += factor * value_;
    }
  }

 private:
  std::span<const int> words_;
  std::optional<int> masked_word_;
  float value_;
};

// Fits one label's weights in `svms`. Until solve() returns they hold u / d_p and v / d_w: the sums
// of the rows, weighted by their dual variables.
class DualCoordinateAscent {
 public:
  DualCoordinateAscent(const TwoViewData& data, TwoViewSvms& svms, size_t label,
                       const SvmSamples& samples)
      : lambda_(static_cast<float>(svms.settings.regularization)),
        uses_images_(svms.settings.inputs != SvmInputs::kWords),
        uses_words_(svms.settings.inputs != SvmInputs::kImage),
        image_sums_(svms.image_weights[label]),
        word_sums_(svms.word_weights[label]) {
    set_kernel_weights(uses_images_ ? 1 : 0, uses_words_ ? 1 : 0);
    for (const auto& [index, is_positive] : samples) {
      const std::span image = data.get_image_features()[index].first(image_sums_.size());
      variables_.push_back({image, dot(image, image),
                            MaskedWordVector(data.get_row(index), svms.settings, label),
                            is_positive});
    }
  }

  void solve(uint64_t seed, const TrainContext& context) {
    std::mt19937_64 random(seed);
    const size_t max_epochs = std::max(kDualEpochBudget, kDualStepBudget / (variables_.size() + 1));
    for (size_t epoch = 0; epoch < max_epochs; ++epoch) {
      context.report_progress(static_cast<double>(epoch) / static_cast<double>(max_epochs));
      if (epoch > 0 && uses_images_ && uses_words_) {
        set_kernel_weights(optimize_kernel_weight(image_kernel_weight_, image_sums_),
                           optimize_kernel_weight(word_kernel_weight_, word_sums_));
      }
      std::ranges::shuffle(variables_, random);
      float max_violation = 0;
      for (DualVariable& variable : variables_) {
        max_violation = std::max(max_violation, update_variable(variable));
      }
      if (max_violation < kDualTolerance) break;
    }
    scale_in_place(image_sums_, image_kernel_weight_);
    scale_in_place(word_sums_, word_kernel_weight_);
  }

 private:
  struct DualVariable {
    std::span<const float> image;
    float image_squared_norm;
    MaskedWordVector words;
    bool is_positive;
    float value = 0;  // Has the sign of its class.
  };

  // The optimal d before normalization. It is never 0, from which it could not recover.
  static float optimize_kernel_weight(float weight, std::span<const float> sums) {
    constexpr float kEpsilon = 1e-12F;
    return std::cbrt(weight * weight * dot(sums, sums) + kEpsilon);
  }

  void set_kernel_weights(float image_weight, float word_weight) {
    image_kernel_weight_ = image_weight / std::hypot(image_weight, word_weight);
    word_kernel_weight_ = word_weight / std::hypot(image_weight, word_weight);
  }

  // Returns the violation of the variable's optimality condition before the update.
  float update_variable(DualVariable& variable) {
    float estimate = image_kernel_weight_ * dot(variable.image, image_sums_);
    if (uses_words_) estimate += word_kernel_weight_ * variable.words.dot(word_sums_);
    const float gradient =
        (variable.is_positive ? 1.0F : 0.0F) - estimate - lambda_ * variable.value;
    const float curvature = image_kernel_weight_ * variable.image_squared_norm +
                            word_kernel_weight_ * variable.words.get_squared_norm() + lambda_;
    const float delta = variable.is_positive ? std::max(gradient / curvature, -variable.value)
                                             : std::min(gradient / curvature, -variable.value);
    if (delta == 0) return 0;
    variable.value += delta;
    add_scaled(image_sums_, delta, variable.image);
    if (uses_words_) variable.words.add_scaled_to(word_sums_, delta);
    return std::abs(delta) * curvature;
  }

  float lambda_;
  bool uses_images_;
  bool uses_words_;
  std::span<float> image_sums_;
  std::span<float> word_sums_;
  float image_kernel_weight_ = 0;  // d_p
  float word_kernel_weight_ = 0;   // d_w
  std::vector<DualVariable> variables_;
};

}  // namespace

SvmSamples get_labelled_samples(const TwoViewData& data, const RowIndices& indices, size_t label) {
  SvmSamples samples;
  for (const size_t index : indices) samples.push_back({index, data.has_label(index, label)});
  return samples;
}

Matrix TwoViewSvms::predict(const TwoViewData& data) const {
  Matrix estimates = settings.inputs == SvmInputs::kWords
                         ? Matrix(data.get_label_count(), data.size())
                         : matmul(image_weights, transpose(data.get_image_features()));
  if (settings.inputs == SvmInputs::kImage) return estimates;
  for_each_block(estimates.get_row_count(), [&](size_t label) {
    for (size_t row = 0; row < data.size(); ++row) {
      estimates[label][row] +=
          MaskedWordVector(data.get_row(row), settings, label).dot(word_weights[label]);
    }
  });
  return estimates;
}

TwoViewSvms fit_svms(const TwoViewData& data, SvmSettings settings,
                     const std::function<SvmSamples(size_t label)>& get_samples,
                     const TrainContext& context) {
  const TrainingTask& task = data.get_task();
  const size_t label_count = data.get_label_count();
  const size_t rank =
      settings.inputs == SvmInputs::kWords ? 0 : data.get_image_features().get_column_count();
  const size_t word_count = settings.inputs == SvmInputs::kImage ? 0 : task.set.words.size();
  TwoViewSvms svms{std::move(settings), Matrix(label_count, rank), Matrix(label_count, word_count)};
  const auto fit_label = [&](size_t label, const TrainContext& label_context) {
    DualCoordinateAscent(data, svms, label, get_samples(label))
        .solve(task.options.seed, label_context);
  };
  run_tasks(label_count, fit_label, context);
  return svms;
}

TwoViewSvms fit_svms(const TwoViewData& data, SvmSettings settings, const TwoViewSplit& split,
                     const TrainContext& context) {
  return fit_svms(
      data, std::move(settings),
      [&](size_t label) { return get_labelled_samples(data, split.labelled, label); }, context);
}

}  // namespace pga::train
