add_component(extension_functions OBJECT
  DEPENDS extension_prefetch extension_labelvec
  SOURCES
    annotate_image.cpp annotate_image.h
    engine_status.cpp
    features.cpp
    images.cpp
    model_files.cpp
    outcome_cache.h
    words.cpp words.h
)
