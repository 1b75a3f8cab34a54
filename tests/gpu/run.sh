#!/usr/bin/env bash
# run.sh [OPTION...]: checks the kernels, uses the product through SQL, and times it beside PyTorch.
# The options are race.py's. With WEIGHTS=DIRECTORY, a NAME.safetensors there replaces that
# backbone's random weights. Without an NVIDIA GPU the same steps run on the CPU, at a small size.
set -euo pipefail
umask 022

PREFIX=$(mktemp -d "${TMPDIR:-/tmp}/pg_annotate-XXXXXX")
trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf "$PREFIX"' EXIT
# Root's servers run as nobody.
chmod 755 "$PREFIX"
python3 -m tarfile --extract "$(dirname "$0")/payload.tar.xz" "$PREFIX" 2>/dev/null
WEIGHTS=${WEIGHTS:+$(realpath "$WEIGHTS")}
cd "$PREFIX"

torch_libraries=$(python3 -c 'import pathlib, torch
directory = pathlib.Path(*torch.__path__)
print(directory / "lib", directory.parent / "nvidia/cu13/lib", sep=":")')
export PREFIX STATE=$PREFIX BUILD=$PREFIX WEIGHTS PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
export LD_LIBRARY_PATH=$torch_libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PYTHONPATH=$PREFIX/tests:$PREFIX/python PATH=$PATH:$PREFIX/bin
# A GPU that is present but unusable must fail the run, not turn it into one on the CPU.
if nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null; then
  export TEST_DEVICE=cuda
fi

status=0
run_step() {
  echo "== $1 (at $SECONDS s)"
  "${@:2}" || status=1
}

python3 tests/gpu/relocate.py
python3 tests/gpu/peer.py "$@" &
compilation=$!
run_step "Weights" python3 tests/gpu/weights.py
run_step "Kernels" bin/gpu_check --gtest_brief=1
run_step "Tagging, training and a watch through SQL" python3 -m pytest tests/gpu/test_sql.py
run_step "Compiling the peer" wait "$compilation"
run_step "SQL with a device that takes no time" python3 tests/bench/feed.py
run_step "Benchmark" python3 tests/gpu/race.py "$@"
echo "== $( ((status == 0)) && echo Passed || echo FAILED) on ${TEST_DEVICE:-cpu} in $SECONDS s"
exit "$status"
