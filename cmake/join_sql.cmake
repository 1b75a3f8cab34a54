# cmake -DOUTPUT=... -DPARTS=... -P join_sql.cmake: concatenates the parts of an extension script.
#
# An upgrade script takes definitions from the install script with directives, one per line:
#   -- @include PART            all of sql/PART
#   -- @replace_functions PART  its functions and views, with CREATE OR REPLACE, and its comments
#   -- @comments PART           its COMMENT statements
# When a version is released, its upgrade script is replaced by the generated one.

# Keeps the statements of `script` that start with a match of `pattern`. A statement starts with one
# of the keywords below in the first column, where no function body has them.
function(filter_statements output script pattern)
  string(ASCII 1 dropped)
  string(ASCII 2 kept)
  set(keywords "ALTER|COMMENT|CREATE|DO|GRANT|REVOKE|SET|SELECT pg_catalog.pg_extension_config_dump")
  string(REGEX REPLACE "\n(${keywords})([ (])" "\n${dropped}\\1\\2" script "${dropped}\n${script}")
  string(REGEX REPLACE "${dropped}(${pattern}) " "${kept}\\1 " script "${script}")
  string(REGEX REPLACE "${dropped}[^${dropped}${kept}]*" "" script "${script}")
  string(REPLACE "${kept}" "" script "${script}")
  set(${output} "${script}" PARENT_SCOPE)
endfunction()

function(expand_directive output directive part)
  file(READ ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../sql/${part} script)
  if(directive STREQUAL "comments")
    filter_statements(script "${script}" "COMMENT")
  elseif(directive STREQUAL "replace_functions")
    filter_statements(script "${script}" "COMMENT|CREATE FUNCTION|CREATE VIEW")
    string(REGEX REPLACE "\nCREATE " "\nCREATE OR REPLACE " script "\n${script}")
  elseif(NOT directive STREQUAL "include")
    message(FATAL_ERROR "unknown directive @${directive} for ${part}: "
                        "expected @include, @replace_functions or @comments")
  endif()
  set(${output} "${script}" PARENT_SCOPE)
endfunction()

file(WRITE ${OUTPUT} "")
foreach(part IN LISTS PARTS)
  file(READ ${part} script)
  while(script MATCHES "\n-- @([a-z_]+) ([^\n]+)\n")
    set(line "${CMAKE_MATCH_0}")
    expand_directive(definitions ${CMAKE_MATCH_1} ${CMAKE_MATCH_2})
    string(REPLACE "${line}" "\n${definitions}\n" script "${script}")
  endwhile()
  file(APPEND ${OUTPUT} "${script}\n")
endforeach()
