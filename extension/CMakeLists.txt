find_program(PG_CONFIG pg_config REQUIRED)
foreach(option IN ITEMS includedir-server pkglibdir sharedir)
  execute_process(COMMAND ${PG_CONFIG} --${option} OUTPUT_VARIABLE pg_${option}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(NOT EXISTS ${pg_includedir-server}/postgres.h)
  message(FATAL_ERROR "${pg_includedir-server} lacks the server's headers. Install them: "
                      "Debian's package is postgresql-server-dev-VERSION.")
endif()
if(STAGED)
  set(pg_pkglibdir lib)
  set(pg_sharedir share)
  set(program_directory pg_annotate/bin)
else()
  file(RELATIVE_PATH program_directory ${pg_pkglibdir} ${CMAKE_INSTALL_PREFIX}/bin)
endif()

add_library(server_api INTERFACE)
# A server built on an old C library includes <xlocale.h>, which newer ones merged into <locale.h>.
file(CONFIGURE OUTPUT compat/xlocale.h CONTENT "#include <locale.h>\n")
target_include_directories(server_api SYSTEM INTERFACE ${pg_includedir-server}
                           ${CMAKE_CURRENT_BINARY_DIR}/compat)
target_compile_options(server_api INTERFACE -fno-strict-aliasing -fwrapv)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_library(extension MODULE module.cpp)
set_target_properties(extension PROPERTIES PREFIX "" OUTPUT_NAME pg_annotate)
# Object libraries, because nothing but PostgreSQL refers to the SQL functions in them.
foreach(component IN ITEMS pg labelvec search catalog engine prefetch functions training watch)
  add_subdirectory(${component})
  target_link_libraries(extension PRIVATE extension_${component})
endforeach()
# The server may have loaded an older C++ runtime already (for ICU or LLVM), so ours stays private.
target_link_options(extension PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)

configure_file(pg_annotate.control.in pg_annotate.control @ONLY)
install(TARGETS extension DESTINATION ${pg_pkglibdir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pg_annotate.control DESTINATION ${pg_sharedir}/extension)

include(${PROJECT_SOURCE_DIR}/sql/parts.cmake)
list(TRANSFORM sql_parts PREPEND ${PROJECT_SOURCE_DIR}/sql/)

# add_script(NAME PART...): joins the parts, and installs them as pg_annotate--NAME.
add_custom_target(install_script ALL)
function(add_script name)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/pg_annotate--${name})
  set(joiner ${PROJECT_SOURCE_DIR}/cmake/join_sql.cmake)
  add_custom_command(OUTPUT ${script} DEPENDS ${ARGN} ${sql_parts} ${joiner} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DOUTPUT=${script} "-DPARTS=${ARGN}" -P ${joiner})
  target_sources(install_script PRIVATE ${script})
  install(FILES ${script} DESTINATION ${pg_sharedir}/extension)
endfunction()

add_script(${PROJECT_VERSION}.sql ${sql_parts})
file(GLOB updates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sql/upgrade/*.sql)
foreach(update IN LISTS updates)
  cmake_path(GET update FILENAME versions)
  add_script(${versions} ${update})
endforeach()
