#!/usr/bin/env bash
# Writes build/gpu-bundle, which checks and times the product on a machine that has only an NVIDIA
# driver and PyTorch. The engine is built against that PyTorch's LibTorch: see docs/gpu.md.
. "$(dirname "$0")/common.sh"

readonly max_bundle_bytes=56000000
[[ $variant == cpu ]] || die "The GPU bundle brings its own LibTorch. Leave out CUDA=1."
ensure_nvcc
ensure_environment "$pytorch" <"$root/tests/gpu/environment.yml"
export PATH=$prefix/bin:$PATH
objects=$root/build/gpu-bundle-objects
payload=$objects/payload
bundle=$root/build/gpu-bundle
packages=$(echo "$pytorch"/lib/python3.??/site-packages)

compile() {
  # The product's environment has another LibTorch, whose headers must come second.
  configure_once "$objects" -DGPU_BUNDLE=ON -DCMAKE_CXX_FLAGS="-isystem $packages/torch/include" \
    -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined \
    -DTORCH_INCLUDE_DIR="$packages/torch/include" \
    -DCMAKE_PREFIX_PATH="$packages/torch;$packages/nvidia/cu13;$prefix"
  cmake --build "$objects" --parallel "$(nproc)" \
    --target pg_annotate_engine gpu_check instant_engine stage_rates >&2
}

# The layout is that of the product's environment, so that tests/support works in it.
copy_programs() {
  local file library
  mkdir -p "$payload"/{bin,lib,share/{extension,pg_annotate}}
  cp "$prefix"/bin/{postgres,initdb,pg_ctl,psql} "$objects/pg_annotate_engine" \
    "$objects"/tests/gpu/{gpu_check,instant_engine,stage_rates} "$payload/bin"
  cp "$prefix"/lib/{plpgsql,dict_snowball,pg_annotate}.so "$payload/lib"
  cp -r "$prefix"/share/{*.sql,*.sample,postgres.bki,sql_features.txt,timezonesets,tsearch_data,zoneinfo} \
    "$payload/share"
  cp "$prefix"/share/extension/{plpgsql,pg_annotate}* "$payload/share/extension"
  cp "$root"/models/* "$payload/share/pg_annotate"
  echo "$prefix" >"$payload/original-prefix"

  ldd "$prefix"/bin/{postgres,initdb,pg_ctl,psql} "$prefix/lib/pg_annotate.so" \
    "$objects/pg_annotate_engine" "$objects/tests/gpu/gpu_check" |
    awk -v prefix="$prefix/" 'index($3, prefix) == 1 { print $3 }' | sort -u |
    while read -r library; do cp --remove-destination --dereference "$library" "$payload/lib"; done
  for file in "$payload"/{bin,lib}/*; do
    chmod u+w "$file"
    strip --strip-unneeded "$file"
    patchelf --force-rpath --set-rpath "\$ORIGIN/../lib" "$file"
  done
}

copy_tests() {
  local version photos=lib/python3/site-packages/skimage/data
  (cd "$root" && cp --parents pyproject.toml scripts/{common,server}.sh tests/gpu/*.py \
    tests/conftest.py tests/support/*.py tests/bench/{comparison,feed}.py \
    tests/reference/small_networks.py "$payload")
  mkdir -p "$payload/$photos" "$payload/python"
  PREFIX=$prefix PYTHONPATH=$root/tests "$tools/bin/python" -B \
    "$root/tests/gpu/samples.py" "$payload/$photos"
  "$pytorch/bin/pip" download --quiet --dest "$objects/wheels" pytest psycopg
  for version in 3.12 3.13 3.14; do
    "$pytorch/bin/pip" download --quiet --dest "$objects/wheels" --only-binary=:all: \
      --python-version "$version" psycopg-binary
  done
  for file in "$objects"/wheels/*.whl; do "$pytorch/bin/python" -m zipfile -e "$file" "$payload/python"; done
}

compile
ensure_tools
rm -rf "$payload" "$bundle" "$objects/wheels"
copy_programs
copy_tests
mkdir "$bundle"
cp "$root/tests/gpu/run.sh" "$bundle"
tar -c -C "$payload" . | xz --threads=0 >"$bundle/payload.tar.xz"
size=$(du --bytes --summarize "$bundle" | cut -f1)
((size <= max_bundle_bytes)) || die "$bundle has $size bytes, more than $max_bundle_bytes."
echo "Wrote $bundle: $((size / 1000000)) MB"
