# What ./dev windows and ./dev arm share. Each works in the folder $cross, and defines `on_target` to run a program,
# `parts`, and `shared_libraries`, where the target has those that are not its system's.

# once STEP FILE...: runs the function STEP, unless it has ended well since the files last changed.
once() {
  local stamp=$cross/$1.done sum
  sum=$({ declare -f "$1" && cat "${@:2}" </dev/null; } | cksum)
  [[ $(cat "$stamp" 2>/dev/null) == "$sum" ]] && return
  "$1"
  echo "$sum" >"$stamp"
}

# run_parts SYSTEM [PART...]: prepares, and calls SYSTEM_PART for those, or else for all in `parts`.
run_parts() {
  local system=$1 part
  shift
  (($# > 0)) || set -- "${parts[@]}"
  for part; do [[ " ${parts[*]} " == *" $part "* ]] || fail "$system has no part '$part', only: ${parts[*]}"; done
  "prepare_$system"
  for part; do
    echo "dev: $system $part"
    "${system}_$part"
  done
}

# enter_cross NAME: the toolchain is NAME.cmake, and the target's headers and libraries are in $cross/root.
enter_cross() {
  can_cross_build || fail "$1 needs Debian on x86-64, and a conda tool"
  cross=$root/.dev/$1
  python_version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')
  mkdir -p "$cross"
  export PUMICE_TARGET_ROOT=$cross/root
  # With paths that are relative to each build's folder, the wheel's build finds the core in the cache.
  export CCACHE_BASEDIR=$root
  cross_options=(--toolchain="$root/tools/cross/$1.cmake" -GNinja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release
    -DCMAKE_{C,CXX}_FLAGS_RELEASE="${PUMICE_CROSS_FLAGS:--O2}")
  unset PYTHONPATH VK_ADD_LAYER_PATH
}

# cross_build SOURCE FOLDER TARGET [CMAKE OPTION...]
cross_build() {
  with_progress configuring '^-- ' '^(-- .*)?$' cmake -S "$1" -B "$2" "${cross_options[@]}" -Wno-unused-cli "${@:4}"
  with_progress "building ${1##*/}" '^\[[0-9]+/[0-9]+] |^-- ' 'Entering directory|Re-checking globbed|no work to do' ninja -C "$2" "$3"
}

# These packages have only headers, which serve any system.
borrow_headers() {
  mkdir -p "$1"/{include,share/cmake}
  cp -R "$prefix"/include/{nlohmann,onnxruntime,xxhash.h} "$1/include"
  cp -R "$prefix/share/cmake/nlohmann_json" "$1/share/cmake"
}

build_core() {
  cross_build "$root" "$cross/build" "$1" -DPUMICE_{PYTHON,ONNXRUNTIME}=OFF -DPUMICE_TESTS=ON \
    -DPUMICE_CARRY_FROM="$shared_libraries" -DCMAKE_INSTALL_RPATH_USE_LINK_PATH=OFF
}

# pack_and_check EMULATOR: leaves the release archive in $cross/archive.
pack_and_check() {
  build_core pumice
  rm -rf "$cross/archive"
  cpack --config "$cross/build/CPackConfig.cmake" -B "$cross/archive"
  "$root/tools/check-archive" "$cross"/archive/pumice-* "${cross_options[@]}" -Wno-unused-cli -DCMAKE_CROSSCOMPILING_EMULATOR="$1"
}

# target_pytest PYTHON ARGS...: from the folder of the tests, so that the checkout's package is out of sight.
target_pytest() (
  cd "$root/tests"
  "$1" -m pytest -p no:cacheprovider "${@:2}"
)

# These of the provider's tests need PyTorch too.
provider_tests=(provider --no-validation --ignore=provider/test_{float16,node_cases,regressions,sessions}.py)

# cross_wheel PLATFORM SUFFIX [CMAKE OPTION...]: leaves it in $cross/wheel. SUFFIX ends the name of a module.
cross_wheel() {
  local IFS=';' options=("${cross_options[@]}" -DPUMICE_TORCH=OFF -DCMAKE_INSTALL_RPATH_USE_LINK_PATH=OFF "${@:3}")
  # It is only source, which lies outside the target's root.
  options+=(-Dnanobind_DIR="$(python -m nanobind --cmake_dir)" -DNB_SUFFIX="$2")
  rm -rf "$cross/wheel"
  _PYTHON_HOST_PLATFORM=$1 SETUPTOOLS_EXT_SUFFIX=$2 SKBUILD_CMAKE_ARGS="${options[*]}" \
    with_progress 'building the wheel' . '^$' python -m pip wheel --verbose --no-build-isolation --no-deps \
    --wheel-dir "$cross/wheel" -Cbuild-dir="$cross/wheel-build" "$root"
}

# download_wheels PIP ARGS...: puts what the tests need in $cross/downloads.
download_wheels() {
  installing python -m pip download --only-binary :all: --dest "$cross/downloads" --requirement "$root/tools/cross/requirements.txt" "$@"
}

# target_python PLATFORM [PACKAGE...]: unpacks conda-forge's build of this machine's version, in $cross/python.
target_python() {
  has_conda
  rm -rf "$cross"/{python,downloads}
  CONDA_SUBDIR=$1 installing "$conda" create --yes --prefix "$cross/python" --override-channels --channel conda-forge \
    "python=$python_version" "${@:2}"
}
