find_package(sentencepiece REQUIRED)

add_component(nn
  DEPENDS spec tensor sentencepiece
  REUSE_HEADERS openmp_headers
  SOURCES
    backbone.cpp backbone.h
    device.h
    joined_backbone.cpp joined_backbone.h
    layer_constants.h
    layer_fields.h
    network.cpp network.h
    shape_inference.cpp shape_inference.h
    tokenizer.cpp tokenizer.h
    torch_executor.cpp torch_executor.h
    weights.cpp weights.h
    architectures/architectures.cpp architectures/architectures.h
    architectures/convolutional_networks.cpp
    architectures/transformers.cpp
    architectures/weight_reader.cpp architectures/weight_reader.h
)
