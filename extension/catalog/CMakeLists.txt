add_component(extension_catalog OBJECT
  DEPENDS extension_pg
  SOURCES
    catalog_call.cpp catalog_call.h
    models.cpp models.h
    oid_types.cpp
    table_columns.cpp table_columns.h
)
