# One program for each directory, which tests the component of that name.
add_custom_target(unit_tests DEPENDS gpu_check)

# add_unit_test(NAME LIBRARY...)
function(add_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_test EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} test_support)
  reuse_precompiled_headers(${name}_test test_headers)
  target_compile_definitions(${name}_test PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                             INSTALL_DIR="${CMAKE_INSTALL_PREFIX}")
  add_dependencies(unit_tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

foreach(component IN ITEMS common labels spec ipc tensor image engine)
  add_unit_test(${component} ${component})
endforeach()
add_unit_test(nn nn_cpu)
# Models are made by training, and tuned layers are compared with the backbone that they come from.
add_unit_test(model train nn_cpu)
add_unit_test(train train nn_cpu)
add_unit_test(gpu simulated_gpu)

add_test(NAME nn_avx2 COMMAND nn_test --gtest_fail_if_no_test_selected
         --gtest_filter=*/EachBackbone.*:Convolutions.*)
set_property(TEST nn_avx2 PROPERTY ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)
add_test(NAME train_avx2 COMMAND train_test --gtest_fail_if_no_test_selected
         --gtest_filter=WrsvmSolver.*:Adam.*:ParallelTasks.*)
set_property(TEST train_avx2 PROPERTY ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)

# Uses the C library's own allocator, also in the sanitized build.
add_executable(allocator_probe EXCLUDE_FROM_ALL ../support/allocator_probe.cpp)
set_target_properties(allocator_probe PROPERTIES COMPILE_OPTIONS -O0 LINK_OPTIONS "")
target_include_directories(allocator_probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(ipc_test PRIVATE ALLOCATOR_PROBE="$<TARGET_FILE:allocator_probe>")
add_dependencies(ipc_test allocator_probe)
