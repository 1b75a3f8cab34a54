add_component(labels
  DEPENDS common
  SOURCES
    label.cpp label.h
    match_key.h
    serialization.h
    vector.cpp vector.h
    words.cpp words.h
    index/sort_key.cpp index/sort_key.h
    index/summary.cpp index/summary.h
    query/expanded_query.cpp query/expanded_query.h
    query/query.h
    query/query_builder.cpp query/query_builder.h
    query/query_syntax.cpp query/query_syntax.h
    query/websearch.cpp
    statistics/associations.cpp statistics/associations.h
    statistics/frequencies.cpp statistics/frequencies.h
    statistics/selectivity.cpp statistics/selectivity.h
)
