# One libFuzzer program, NAME_fuzzer, for each file COMPONENT/NAME.cpp. See fuzz.h.
add_library(fuzz_entry OBJECT fuzz.cpp)
target_include_directories(fuzz_entry PUBLIC ..)
target_link_libraries(fuzz_entry PUBLIC common)

# Those in extension/ are libraries instead, which take over the postgres program. See in_server.cpp.
add_library(fuzz_in_server OBJECT in_server.cpp)
target_link_libraries(fuzz_in_server PUBLIC fuzz_entry extension_search ${fuzzer_without_main})

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  cmake_path(GET source PARENT_PATH directory)
  cmake_path(GET directory FILENAME component)
  if(component STREQUAL "extension")
    add_library(${name}_fuzzer MODULE ${source})
    set_target_properties(${name}_fuzzer PROPERTIES PREFIX "")
    target_link_libraries(${name}_fuzzer PRIVATE fuzz_entry fuzz_in_server extension_pg
                          extension_labelvec extension_search)
    # Else the sanitizer's empty stand-ins would get the calls that are meant for libFuzzer.
    target_link_options(${name}_fuzzer PRIVATE LINKER:-Bsymbolic)
  else()
    add_executable(${name}_fuzzer ${source})
    target_link_libraries(${name}_fuzzer PRIVATE fuzz_entry ${component} -fsanitize=fuzzer)
  endif()
endforeach()
