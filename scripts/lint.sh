#!/usr/bin/env bash
# lint.sh: every formatter and linter, with warnings as errors.
# lint.sh quick: all but clang-tidy, which takes minutes.
# lint.sh PATTERN: all, with clang-tidy only on the files whose path matches, such as src/engine.
. "$(dirname "$0")/common.sh"

ensure_tools
cd "$root"

list_files() { git ls-files --cached --others --exclude-standard "$@"; }

run_quick_linters() {
  local PATH=$tools/bin:$PATH
  list_files '*.cpp' '*.h' '*.cu' '*.cuh' | xargs clang-format --dry-run --Werror
  list_files '*.sh' .ci/run | xargs shellcheck --external-sources --source-path=scripts
  biome ci --error-on-warnings --colors=off >/dev/null
  ruff check --quiet
  ruff format --check --quiet
  list_files '*.py' ':!tests' | xargs --no-run-if-empty mypy --no-error-summary
}

run_quick_linters
[[ ${1:-} != quick ]] || exit 0

# Clang cannot read GCC's precompiled headers. Without them it also finds missing includes.
ensure_product_environment
configure "$build-lint" -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
run_clang_tidy "$build-lint" "${1:-.}"
