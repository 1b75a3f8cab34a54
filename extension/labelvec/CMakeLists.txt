add_component(extension_labelvec OBJECT
  DEPENDS extension_pg
  SOURCES
    binary_io.cpp
    compare.cpp
    functions.cpp
    labelvec.h
    text_io.cpp
    type_support.cpp type_support.h
)
