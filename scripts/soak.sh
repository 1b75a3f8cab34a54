#!/usr/bin/env bash
# Runs tests/faults/soak.py on a server of its own, for SOAK_SECONDS or 15 minutes.
. "$(dirname "$0")/common.sh"

ensure_tools
export PREFIX=$prefix STATE=$state PYTHONPATH=$root/tests PYTHONDONTWRITEBYTECODE=1
"$tools/bin/python" "$root/tests/faults/soak.py"
