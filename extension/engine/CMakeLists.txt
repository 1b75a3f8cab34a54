add_component(extension_engine OBJECT
  DEPENDS extension_catalog
  SOURCES
    client.cpp client.h
    settings.cpp settings.h
    supervisor.cpp supervisor.h
)
target_compile_definitions(extension_engine PRIVATE
  PG_ANNOTATE_ENGINE_FROM_LIBRARY="${program_directory}/pg_annotate_engine")
