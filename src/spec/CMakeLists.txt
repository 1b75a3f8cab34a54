add_component(spec
  DEPENDS labels nlohmann_json::nlohmann_json
  REUSE_HEADERS standard_headers
  SOURCES
    backbone_spec.cpp backbone_spec.h
    feature_map_shape.h
    feature_spec.cpp feature_spec.h
    image_formats.cpp image_formats.h
    image_limits.h
    input_layer.cpp input_layer.h
    manifest.cpp manifest.h
    method_registry.cpp method_registry.h
    train_options.cpp train_options.h
    training_row.h
)
