add_component(extension_prefetch OBJECT
  DEPENDS extension_engine
  SOURCES
    image_source.cpp image_source.h
    prefetch_window.cpp prefetch_window.h
    prefetching_client.cpp prefetching_client.h
    running_queries.cpp running_queries.h
    shadow_scan.cpp shadow_scan.h
    subtransaction.cpp subtransaction.h
)
