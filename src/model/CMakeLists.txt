add_component(model
  DEPENDS nn
  REUSE_HEADERS openmp_headers
  SOURCES
    calibration.cpp calibration.h
    decision_rule.cpp decision_rule.h
    device_model.cpp
    imagenet_model.cpp imagenet_model.h
    metadata_json.h
    model.cpp model.h
    model_file.cpp model_file.h
    serialization.cpp
    word_index.cpp word_index.h
    encoders/convolutional_encoder.cpp encoders/convolutional_encoder.h
    encoders/dictionary.cpp encoders/dictionary.h
    encoders/encoder.cpp encoders/encoder.h
    encoders/patch_grid.cpp encoders/patch_grid.h
    encoders/sparse_coder.cpp encoders/sparse_coder.h
    encoders/tuned_block.cpp encoders/tuned_block.h
    heads/blend_head.cpp heads/blend_head.h
    heads/dense_head.cpp heads/dense_head.h
    heads/dense_network.cpp heads/dense_network.h
    heads/head.cpp heads/head.h
    heads/kernel_head.cpp heads/kernel_head.h
    heads/mean_vector_head.cpp heads/mean_vector_head.h
    heads/mkl_head.cpp heads/mkl_head.h
    heads/name_prior_head.cpp heads/name_prior_head.h
    heads/neighbor_head.cpp heads/neighbor_head.h
    heads/neighbor_index.cpp heads/neighbor_index.h
    heads/voting_rules.cpp heads/voting_rules.h
)
