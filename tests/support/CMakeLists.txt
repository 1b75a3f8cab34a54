# What every GoogleTest program links. Tests are not optimized, which halves their compile time.
find_package(GTest REQUIRED GLOBAL)
add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support INTERFACE GTest::gtest_main OpenMP::OpenMP_CXX)
target_compile_options(test_support INTERFACE -O0)

add_precompiled_headers(test_headers <gtest/gtest.h>)
target_link_libraries(test_headers PRIVATE test_support)
