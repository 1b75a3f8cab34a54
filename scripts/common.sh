# shellcheck shell=bash disable=SC2034
# Locations and helpers that the other scripts share. Sourced, never run.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

# Installations live outside the checkout: the server that root starts runs as an unprivileged
# user, who may not be allowed into the checkout's parent directories.
umask 022
if ((EUID == 0)); then
  home=${PG_ANNOTATE_HOME:-/var/cache/pg_annotate}
else
  home=${PG_ANNOTATE_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/pg_annotate}
fi
variant=cpu
[[ ${CUDA:-} != 1 ]] || variant=cuda
state=$home/$(cksum <<<"$root" | cut -d' ' -f1)-$variant
prefix=$state/env
tools=$home/tools
nvcc=$home/nvcc
pytorch=$home/pytorch
build=$root/build/$variant

die() {
  echo "$*" >&2
  exit 1
}

# ensure_environment DIRECTORY <DEFINITION: creates a conda environment, and recreates it when its
# definition changes.
ensure_environment() {
  local directory=$1 definition conda
  definition=$(cat)
  [[ ! -f $directory/environment.yml || $(<"$directory/environment.yml") != "$definition" ]] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "Install one of micromamba, mamba or conda first."
  echo "Installing conda-forge packages into $directory" >&2
  mkdir -p "$(dirname "$directory")"
  rm -rf "$directory"
  echo "$definition" >"$directory.yml"
  "$conda" env create --quiet --yes --prefix "$directory" --file "$directory.yml" >&2
  mv "$directory.yml" "$directory/environment.yml"
}

# The nvcc of CUDA 13.0, whose code runs on driver 580, rejects GCC 16. It brings its own host
# compiler, so it needs a separate environment.
ensure_nvcc() {
  ensure_environment "$nvcc" <<<'{channels: [conda-forge, nodefaults], dependencies: [cuda-nvcc=13.0]}'
}

ensure_product_environment() {
  if [[ $variant == cuda ]]; then
    # The override lets a machine without a GPU driver build for one that has it.
    {
      sed 's/=cpu_\*/=cuda130_*/' "$root/environment.yml"
      echo '  - cuda-version=13.0'
    } | CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-13.0} ensure_environment "$prefix"
    ensure_nvcc
  else
    ensure_environment "$prefix" <"$root/environment.yml"
  fi
}

ensure_tools() {
  ensure_environment "$tools" <"$root/tests/environment.yml"
}

# configure DIRECTORY [CMAKE OPTION...]
configure() {
  local directory=$1
  shift
  PATH=$prefix/bin:$PATH cmake -S "$root" -B "$directory" -G Ninja --log-level=WARNING \
    -DCMAKE_CXX_COMPILER="$prefix/bin/c++" -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DNVCC_PREFIX="$nvcc" -Wno-unused-cli "$@" >&2
}

# configure_once DIRECTORY [CMAKE OPTION...]: and anew when the environment has been replaced.
configure_once() {
  [[ $1/build.ninja -nt $prefix/environment.yml ]] || configure "$@" --fresh
}

# Sets PG_CONFIG to a full path, major to that server's version, and stage to its staging directory.
select_server() {
  local requested=${PG_CONFIG:-pg_config}
  requested=${requested/#\~/$HOME}
  PG_CONFIG=$(command -v "$requested") ||
    die "There is no $requested. Name your server's with PG_CONFIG=/path/to/pg_config."
  PG_CONFIG=$(realpath --no-symlinks "$PG_CONFIG")
  export PG_CONFIG
  major=$("$PG_CONFIG" --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
  ((major >= 15 && major <= 18)) || die "$PG_CONFIG is of PostgreSQL $major, not of 15 to 18."
  stage=$build-pg$major/stage
}

# run_clang_tidy DIRECTORY PATTERN: on the C++ files of that build whose path matches, with GCC's
# standard library and C headers.
run_clang_tidy() {
  local compiler=$prefix/bin/c++
  sed -n 's/^ *"file": "\(.*\.c[px][px]\)".*/\1/p' "$1/compile_commands.json" | sort -u | grep -e "$2" |
    xargs --delimiter='\n' --max-procs="$(nproc)" --max-args=1 "$tools/bin/clang-tidy" -p "$1" \
      --config-file="$root/.clang-tidy" --quiet --extra-arg=-isystem"$prefix/include" \
      --extra-arg=--sysroot="$("$compiler" -print-sysroot)" \
      --extra-arg=--gcc-install-dir="$(dirname "$("$compiler" -print-libgcc-file-name)")"
}
