# add_component(NAME [OBJECT] [DEPENDS target...] [REUSE_HEADERS target] SOURCES file...)
#
# Defines a library of the current directory's SOURCES, headers included. Its include path holds
# links to those files and no others, so a file can include only its own component and those that it
# DEPENDS on. REUSE_HEADERS names the target whose precompiled headers it uses.
function(add_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OBJECT" "REUSE_HEADERS" "DEPENDS;SOURCES")
  if(arg_OBJECT)
    add_library(${name} OBJECT ${arg_SOURCES})
  else()
    add_library(${name} STATIC ${arg_SOURCES})
  endif()
  target_link_libraries(${name} PUBLIC ${arg_DEPENDS})

  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}
             OUTPUT_VARIABLE include_prefix)
  string(REGEX REPLACE "^src/" "" include_prefix ${include_prefix})
  set(include_directory ${CMAKE_CURRENT_BINARY_DIR}/include)
  file(REMOVE_RECURSE ${include_directory})
  foreach(source IN LISTS arg_SOURCES)
    set(link ${include_directory}/${include_prefix}/${source})
    cmake_path(GET link PARENT_PATH link_directory)
    file(MAKE_DIRECTORY ${link_directory})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${link} SYMBOLIC)
  endforeach()
  target_include_directories(${name} PUBLIC ${include_directory})

  if(arg_REUSE_HEADERS)
    reuse_precompiled_headers(${name} ${arg_REUSE_HEADERS})
  endif()
endfunction()

# add_precompiled_headers(NAME [header...]): a target that precompiles the headers that most files
# include, and those given. The targets that reuse it must be compiled with the same flags.
function(add_precompiled_headers name)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  file(CONFIGURE OUTPUT ${source} CONTENT "\n")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE nlohmann_json::nlohmann_json)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <chrono> <cmath> <expected> <filesystem> <format> <fstream> <functional> <map>
    <mdspan> <memory> <mutex> <numeric> <optional> <random> <ranges> <set> <span> <string> <thread>
    <unordered_map> <variant> <vector> <nlohmann/json.hpp> ${ARGN})
endfunction()

function(reuse_precompiled_headers target source_target)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)  # Otherwise CMake warns for each target.
    target_precompile_headers(${target} REUSE_FROM ${source_target})
  endif()
endfunction()
