#pragma once

// Fits a decision rule to out-of-fold probabilities. It maximizes the expected metrics under those
// probabilities rather than the observed ones, so it cannot overfit a rare label's few examples.
//
// Thresholds maximize each label's F1. Gains and costs maximize, at `top_k` labels per image,
//
//   balanced:  micro-averaged recall + balance (P + R)
//   macro_f1:  micro-averaged recall + 2 balance * 2 P R / (P + R)
//
// where P and R are the macro-averaged precision and recall.

#include "model/decision_rule.h"
#include "spec/train_options.h"
#include "tensor/matrix.h"
#include "train/data/training_set.h"
#include "train/train_context.h"

namespace pga::train {

// `probabilities` is held-out rows x labels, and may have no rows.
model::DecisionRule fit_decision_rule(const Matrix& probabilities, const TrainingSet& set,
                                      const TrainOptions& options, const TrainContext& context);

}  // namespace pga::train
