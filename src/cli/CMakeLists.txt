find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(ICU REQUIRED uc)
find_package(libpqxx 8 REQUIRED)
find_package(PostgreSQL REQUIRED)

add_precompiled_headers(cli_headers <CLI/CLI.hpp> <pqxx/pqxx>)
target_link_libraries(cli_headers PRIVATE CLI11::CLI11 libpqxx::pqxx)

add_component(cli
  DEPENDS worker libpqxx::pqxx PostgreSQL::PostgreSQL CLI11::CLI11 CURL::libcurl ICU::uc
  REUSE_HEADERS cli_headers
  SOURCES
    command.h
    database.cpp database.h
    image_files.cpp image_files.h
    image_table.cpp image_table.h
    local_engine.cpp local_engine.h
    output.cpp output.h
    progress.cpp progress.h
    terminal.cpp terminal.h
    commands/backbones_command.cpp
    commands/dataset_options.h
    commands/doctor.cpp
    commands/evaluate.cpp
    commands/export.cpp
    commands/search.cpp
    commands/status.cpp
    commands/tag.cpp
    commands/train.cpp
    commands/worker.cpp
    download/http_download.cpp download/http_download.h
    download/hub.cpp download/hub.h
    download/retry_delay.cpp download/retry_delay.h
    import/advisory_locks.h
    import/batch_writer.cpp import/batch_writer.h
    import/coco.cpp
    import/csv.cpp import/csv.h
    import/image_importer.cpp import/image_importer.h
    import/import_command.cpp
    import/label_file.cpp import/label_file.h
    import/label_importer.cpp import/label_importer.h
    import/path_index.cpp import/path_index.h
    import/previewer.cpp import/previewer.h
    import/spreadsheet.cpp
    import/spreadsheet_layout.cpp import/spreadsheet_layout.h
    serve/access_control.cpp serve/access_control.h
    serve/app_state.h
    serve/assets.h
    serve/connection_pool.cpp serve/connection_pool.h
    serve/endpoint.cpp serve/endpoint.h
    serve/http_server.cpp serve/http_server.h
    serve/image_endpoints.cpp
    serve/labeling_endpoints.cpp
    serve/model_endpoints.cpp
    serve/request_parser.h
    serve/router.cpp serve/router.h
    serve/search_endpoints.cpp
    serve/serve_command.cpp
    serve/served_table.cpp serve/served_table.h
    serve/training_job.cpp serve/training_job.h
    serve/upload.cpp serve/upload.h
)
target_compile_definitions(cli PUBLIC PG_ANNOTATE_VERSION="${PROJECT_VERSION}")

# The suffix .cc keeps the linter off it, which runs before anything is generated.
file(GLOB assets CONFIGURE_DEPENDS serve/assets/*)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
add_custom_command(OUTPUT assets.cc DEPENDS ${assets} ${embed}
                   COMMAND ${CMAKE_COMMAND} -DDIRECTORY=${CMAKE_CURRENT_SOURCE_DIR}/serve/assets
                           -DOUTPUT=assets.cc -P ${embed})
target_sources(cli PRIVATE assets.cc)

add_executable(pg_annotate main.cpp)
target_link_libraries(pg_annotate PRIVATE cli)
reuse_precompiled_headers(pg_annotate cli_headers)
