#!/usr/bin/env bash
# Builds, and installs into the server of PG_CONFIG.
. "$(dirname "$0")/common.sh"

select_server
builder=()
# Under sudo only the copying is root's: the checkout's owner builds, in their own environment.
if [[ -n ${SUDO_USER:-} && ! -O $root ]]; then
  builder=(sudo --login --user="$SUDO_USER" env PG_CONFIG="$PG_CONFIG" CUDA="${CUDA:-}")
fi
"${builder[@]}" "$root/scripts/stage.sh"
"$stage/install.sh"
