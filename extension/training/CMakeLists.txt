add_component(extension_training OBJECT
  DEPENDS extension_functions
  SOURCES
    define.cpp
    evaluate.cpp
    feature_dataset.cpp feature_dataset.h
    label_quality.cpp
    source_reader.cpp source_reader.h
    spool.cpp spool.h
    task_progress.cpp task_progress.h
    train.cpp
)
