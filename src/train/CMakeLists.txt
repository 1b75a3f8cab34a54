add_component(train
  DEPENDS model
  REUSE_HEADERS openmp_headers
  SOURCES
    parallel_tasks.cpp parallel_tasks.h
    train_context.cpp train_context.h
    train_from_rows.cpp
    train_model.cpp train_model.h
    trainer.cpp trainer.h
    data/click_log.cpp data/click_log.h
    data/normalization.cpp data/normalization.h
    data/patch_sampling.cpp data/patch_sampling.h
    data/training_set.cpp data/training_set.h
    data/two_view_data.cpp data/two_view_data.h
    data/vocabulary_builder.cpp data/vocabulary_builder.h
    label_quality/active_learning.cpp label_quality/active_learning.h
    label_quality/label_error_scorer.cpp label_quality/label_error_scorer.h
    label_quality/label_errors.cpp label_quality/label_errors.h
    methods/auto.cpp
    methods/clicks.cpp
    methods/kernel/blend.cpp methods/kernel/blend.h
    methods/kernel/kernel.cpp
    methods/linear/logistic.cpp
    methods/linear/network_method.cpp methods/linear/network_method.h
    methods/linear/svm.cpp
    methods/linear/wrsvm.cpp
    methods/neighbors/neighbor_methods.cpp
    methods/neighbors/reference_sampling.cpp methods/neighbors/reference_sampling.h
    methods/representation/autoencoder.cpp
    methods/representation/fine_tuning.cpp methods/representation/fine_tuning.h
    methods/representation/mean_vector.cpp methods/representation/mean_vector.h
    methods/representation/siamese.cpp
    methods/semi_supervised/co_training.cpp
    methods/semi_supervised/mkl.cpp
    methods/semi_supervised/mkl_lsr.cpp
    methods/semi_supervised/self_training.cpp
    methods/semi_supervised/two_view_method.cpp methods/semi_supervised/two_view_method.h
    methods/semi_supervised/weak.cpp
    methods/zero_shot/label_embeddings.cpp methods/zero_shot/label_embeddings.h
    methods/zero_shot/name_prior.cpp methods/zero_shot/name_prior.h
    methods/zero_shot/zero_shot.cpp methods/zero_shot/zero_shot.h
    solvers/adam.cpp solvers/adam.h
    solvers/block_tuner.cpp solvers/block_tuner.h
    solvers/cholesky.cpp solvers/cholesky.h
    solvers/dictionary_learning.cpp solvers/dictionary_learning.h
    solvers/kernel_pca.cpp solvers/kernel_pca.h
    solvers/kernel_ridge.cpp solvers/kernel_ridge.h
    solvers/network_solver.cpp solvers/network_solver.h
    solvers/partial_label_loss.cpp solvers/partial_label_loss.h
    solvers/sparse_autoencoder.cpp solvers/sparse_autoencoder.h
    solvers/trainable_linear.cpp solvers/trainable_linear.h
    solvers/two_view_svm.cpp solvers/two_view_svm.h
    solvers/wrsvm_solver.cpp solvers/wrsvm_solver.h
    validation/calibration_fit.cpp validation/calibration_fit.h
    validation/cross_validation.cpp validation/cross_validation.h
    validation/decision_rule_fit.cpp validation/decision_rule_fit.h
    validation/evaluator.cpp validation/evaluator.h
    validation/folds.cpp validation/folds.h
    validation/metrics.cpp validation/metrics.h
    validation/out_of_fold_predictions.cpp validation/out_of_fold_predictions.h
)
