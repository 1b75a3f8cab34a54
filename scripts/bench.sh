#!/usr/bin/env bash
# bench.sh [NAME...]: runs tests/bench/NAME.py, or every benchmark there.
. "$(dirname "$0")/common.sh"

ensure_tools
"$tools/bin/pip" install --quiet --root-user-action=ignore -r "$root/tests/bench/requirements.txt"
export PREFIX=$prefix STATE=$state BUILD=$build PYTHONPATH=$root/tests PYTHONDONTWRITEBYTECODE=1
PATH=$prefix/bin:$PATH cmake --build "$build" --target instant_engine >&2
(($# > 0)) || set -- accuracy tagging backbones latency formats training training_at_scale words_at_scale methods watch feed search command page
for name; do
  "$tools/bin/python" "$root/tests/bench/$name.py"
done
