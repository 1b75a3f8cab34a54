#!/usr/bin/env bash
# test.sh: the unit tests, then those that need a server.
# test.sh unit: only the unit tests.
# test.sh PYTEST_ARGUMENT...: only the server tests that the arguments select.
# PG_BIN selects another PostgreSQL. With REPORT_DIRECTORY, JUnit reports are written there.
. "$(dirname "$0")/common.sh"

if [[ -n ${REPORT_DIRECTORY:-} ]]; then
  export GTEST_OUTPUT=xml:$REPORT_DIRECTORY/ PYTEST_ADDOPTS=--junit-xml=$REPORT_DIRECTORY/$$.xml
fi
export PREFIX=$prefix STATE=$state
cd "$root"

run_unit_tests() {
  PATH=$prefix/bin:$PATH cmake --build "$build" --parallel "$(nproc)" --target unit_tests
  "$prefix/bin/ctest" --test-dir "$build" --output-on-failure --parallel "$(nproc)"
}

run_server_tests() {
  ensure_tools
  PGTAP=$("$root/scripts/pgtap.sh")
  PGTAP=$PGTAP "$tools/bin/pytest" "$@"
}

case $* in
  "")
    run_unit_tests
    run_server_tests tests
    ;;
  unit) run_unit_tests ;;
  *) run_server_tests "$@" ;;
esac
