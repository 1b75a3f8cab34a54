# The build that scripts/sanitize.sh makes with Clang, for the core's tests and the fuzzers alike.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_compile_options(-O1 -gline-tables-only ${sanitizers})
add_compile_options(-Wno-pass-failed)  # Checked loops cannot be vectorised.
add_compile_definitions(_GLIBCXX_ASSERTIONS)
# Tracing comparisons would put a call into every inner loop of the networks and solvers.
add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)
# GCC, which built LibTorch, gives templates the names that Clang gave them until version 17.
add_compile_options(-fclang-abi-compat=17)
add_link_options(${sanitizers} LINKER:-rpath,${CMAKE_PREFIX_PATH}/lib)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} --print-runtime-dir OUTPUT_VARIABLE runtimes
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(fuzzer_without_main ${runtimes}/libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a)
