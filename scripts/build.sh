#!/usr/bin/env bash
# Builds everything and installs it into the private environment.
. "$(dirname "$0")/common.sh"

ensure_product_environment
configure_once "$build"
export PATH=$prefix/bin:$PATH
cmake --build "$build" --parallel "$(nproc)" >&2
cmake --install "$build" >/dev/null
