add_component(extension_search OBJECT
  DEPENDS extension_labelvec
  SOURCES
    analyze.cpp
    evaluated_query.h
    facets.cpp
    gin.cpp
    gist.cpp
    labelquery.cpp
    operators.cpp
    selectivity.cpp
    statistics.h
)
