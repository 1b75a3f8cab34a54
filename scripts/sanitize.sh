#!/usr/bin/env bash
# sanitize.sh build: compiles what the next two need.
# sanitize.sh test: the core's tests under AddressSanitizer and UndefinedBehaviorSanitizer.
# sanitize.sh fuzz SECONDS [NAME...]: each fuzz target of tests/fuzz in turn, under both as well.
. "$(dirname "$0")/common.sh"

ensure_product_environment
ensure_tools
build=$root/build/sanitize
clang=$tools/bin/clang++-22
runtimes=$("$clang" --print-runtime-dir)
export PATH=$prefix/bin:$PATH ASAN_OPTIONS=allow_addr2line=1 UBSAN_OPTIONS=print_stacktrace=1

# libFuzzer needs Clang, which here uses the same standard library and C headers as the product.
compile() {
  local gcc=$prefix/bin/c++ flags
  flags="--sysroot=$("$gcc" -print-sysroot) -isystem $prefix/include"
  flags+=" --gcc-install-dir=$(dirname "$("$gcc" -print-libgcc-file-name)")"
  configure_once "$build" \
    -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_CXX_COMPILER="$clang" -DCMAKE_CXX_FLAGS="$flags"
  cmake --build "$build" --parallel "$(nproc)" --target "$@" >&2
}

# New inputs are kept in the corpus directory for the next run. A finding is saved beside that.
run_fuzzer() {
  local program=$build/tests/fuzz/$2_fuzzer corpus=$build/corpus/$2
  local options=(-max_total_time="$1" -max_len=131072 -timeout=60 -verbosity=0 -print_funcs=0
    -print_final_stats=1 -artifact_prefix="$corpus-" "$corpus")
  echo "Fuzzing $2 for $1 s"
  mkdir -p "$corpus"
  if [[ -f $program.so ]]; then
    LD_PRELOAD="$runtimes/libclang_rt.asan-$(uname -m).so $program.so" postgres "${options[@]}"
  else
    "$program" "${options[@]}"
  fi
}

mapfile -t names < <(basename --suffix=.cpp "$root"/tests/fuzz/*/*.cpp)
case ${1:-} in
  build) compile unit_tests "${names[@]/%/_fuzzer}" ;;
  test)
    compile unit_tests
    # AddressSanitizer ends a program that runs out of memory, where operator new would throw.
    export GTEST_FILTER=-Limits.OutOfMemoryThrowsBadAlloc
    ctest --test-dir "$build" --output-on-failure --parallel "$(nproc)"
    ;;
  fuzz)
    seconds=$2
    (($# == 2)) || names=("${@:3}")
    compile "${names[@]/%/_fuzzer}"
    for name in "${names[@]}"; do run_fuzzer "$seconds" "$name"; done
    ;;
  *) die "usage: $0 build | test | fuzz SECONDS [NAME...]" ;;
esac
