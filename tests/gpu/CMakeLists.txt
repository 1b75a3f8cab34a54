# The programs that the GPU bundle carries beside the engine: see docs/gpu.md.
add_library(simulated_gpu STATIC simulated_gpu.cpp)
target_include_directories(simulated_gpu PUBLIC ..)
target_link_libraries(simulated_gpu PUBLIC engine)

add_executable(gpu_check backbone_test.cpp jpeg_test.cpp random_networks.cpp)
reuse_precompiled_headers(gpu_check test_headers)
target_link_libraries(gpu_check PRIVATE simulated_gpu test_support)
add_test(NAME gpu_check COMMAND gpu_check)

foreach(program IN ITEMS instant_engine stage_rates)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE simulated_gpu)
endforeach()
set_target_properties(simulated_gpu gpu_check instant_engine stage_rates
                      PROPERTIES EXCLUDE_FROM_ALL ON)
