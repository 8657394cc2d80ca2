# ./dev windows: builds for Windows with mingw-w64, and runs the tests under Wine, with this machine's Vulkan driver.

parts=(core embedding python tensorflow)

# Wine hands on a pipe, but takes a terminal or a file for a console of its own.
# It opens the environment's Vulkan loader, whose driver needs the libraries beside it, and not the system's.
on_target() { LD_LIBRARY_PATH=$prefix/lib wine "$1.exe" "${@:2}" </dev/null 2> >(cat >&2) | cat; }

# windows_library PACKAGE[/FOLDER] [CMAKE OPTION...]
windows_library() {
  local source=$cross/apt/$1
  [[ -d $source ]] || debian_source "$cross/apt" "${1%/*}"
  cross_build "$source" "$source/built" install -Wno-deprecated -DCMAKE_{C,CXX}_FLAGS_RELEASE='-O1 -DNDEBUG -w' \
    -DCMAKE_INSTALL_PREFIX="$cross/root" -DBUILD_TESTING=OFF "${@:2}"
}

# conda-forge's builds of these are for Microsoft's compiler.
build_windows_libraries() {
  rm -rf "$cross"/{apt,root,build,wheel-build}
  debian_lists "$cross/apt" amd64 $debian_release
  windows_library fmtlib -DFMT_{DOC,TEST}=OFF
  windows_library highway -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
  windows_library googletest
  windows_library glslang -DENABLE_{OPT,HLSL,GLSLANG_BINARIES,SPVREMAPPER}=OFF -DGLSLANG_TESTS=OFF
  windows_library vulkan-loader/vulkan-headers -DVULKAN_HEADERS_ENABLE_{MODULE,TESTS}=OFF
  # Debian leaves out what is generated.
  mkdir -p "$cross/apt/vulkan-loader/loader/generated"
  installing python "$cross"/apt/vulkan-loader/{scripts/generate_source.py,vulkan-headers/registry}
  # Under Wine every process is an administrator's, whose variables the loader would ignore.
  windows_library vulkan-loader -DLOADER_USE_UNSAFE_FILE_SEARCH=ON -DUSE_GAS=ON
  borrow_headers "$cross/root"
  rm -rf "$cross/apt"
}

unpack_windows_python() {
  target_python win-64
  # Packages with no compiled code were laid out as on Linux, and Wine would take this folder for Lib.
  rm -rf "$cross/python/lib"
  download_wheels --platform=win_amd64
  installing python -m pip install --upgrade --target "$cross/tools" delvewheel
}

make_wine_prefix() {
  rm -rf "$WINEPREFIX"
  on_target wineboot --init
  on_target regedit /S "$root/tools/cross/wine.reg"
  wineserver --wait
  cp "$cross"/root/bin/vulkan-1.dll "$cross"/python/{ucrtbase,msvcp140*,vcruntime140*}.dll "$WINEPREFIX/drive_c/windows/system32"
}

# Wine's Vulkan needs a display, even to compute.
start_display() {
  local number
  exec {display}< <(exec Xvfb -displayfd 1 -nolisten tcp 2>/dev/null)
  trap "wineserver --kill || true; kill $!" EXIT
  read -r -u $display number || fail "Xvfb did not start"
  export DISPLAY=:$number
}

prepare_windows() {
  enter_cross windows
  install_system_packages pkgconf wine wine64 xvfb
  conda_environment "$root/tools/cross/windows.yml" "$cross/compiler"
  PATH=$cross/compiler/bin:$PATH
  shared_libraries=$cross/compiler/x86_64-w64-mingw32/lib
  once build_windows_libraries "$root/tools/cross/windows.yml"
  once unpack_windows_python "$root/tools/cross/requirements.txt"
  # The locale lets names have any letter. It would otherwise offer to download .NET and a browser.
  export WINEPREFIX=$cross/wine WINEDEBUG=${WINEDEBUG:--all} WINEDLLOVERRIDES='mscoree,mshtml=' LC_ALL=C.UTF-8
  start_display
  once make_wine_prefix "$root/tools/cross/wine.reg"
  # Wine's desktop keeps the standard error of the first program that needs it, so a test that read that would never end.
  wine notepad </dev/null &>/dev/null &
}

windows_core() {
  build_core core_tests
  WINEPATH="$cross/build/src;$cross/build/tests/mock_gpu;$shared_libraries" core_tests "$cross/build"
}

windows_embedding() {
  local installed=$cross/installed built=$cross/embedding mock=$cross/build/tests/mock_gpu program
  pack_and_check wine
  build_core mock_gpu
  cmake --install "$cross/build" --component library --prefix "$installed" >/dev/null
  cross_build "$root/tests/embedding" "$built" all -DPumice_DIR="$installed/lib/cmake/Pumice" -DMOCK_GPU="$mock/libmock_gpu.dll.a"
  local -x WINEPATH="$installed/bin;$mock;$shared_libraries"
  # Wine keeps Vulkan's variables for Linux's loader, unless they have this prefix.
  for program in recording sharing; do
    WINEVK_ADD_LAYER_PATH=$mock WINEVK_INSTANCE_LAYERS=VK_LAYER_PUMICE_mock_gpu on_target "$built/$program" --gtest_brief=1 \
      --gtest_filter='-CpuDevice*'
  done
  PUMICE_DEVICE=cpu on_target "$built/sharing" --gtest_brief=1 --gtest_filter='CpuDevice*'
  python "$root/tests/embedding/check_upscaler.py" wine "$built/upscaler/upscaler.exe"
  # Wine cannot share handles, so this one is only linked.
  cross_build "$root/examples/direct3d12" "$cross/direct3d12" all -DPumice_DIR="$installed/lib/cmake/Pumice"
}

installed_python() { on_target "$environment/Scripts/python" "$@"; }

# install_windows_wheel [PACKAGE...]: builds it, and installs it in a fresh environment with an awkward name.
install_windows_wheel() {
  # Unless CMake finds Python's DLL, it takes the import library for a static one.
  PUMICE_TARGET_ROOT+=";$cross/python" cross_wheel win-amd64 ".cp${python_version/./}-win_amd64.pyd" -DPython_INCLUDE_DIR="$cross/python/include" \
    -DPython_LIBRARY="$cross/python/libs/python${python_version/./}.lib"
  mv "$cross"/wheel{,-bare}
  PYTHONPATH=$cross/tools python -m delvewheel repair --add-path "$shared_libraries" --ignore-existing --analyze-existing \
    --wheel-dir "$cross/wheel" "$cross"/wheel-bare/*.whl
  rm -rf "$cross/wheel-bare"
  environment="C:/Zoë's 环境"
  on_target "$cross/python/python" -m venv --clear "$environment"
  installing installed_python -m pip install --no-index --no-compile \
    --find-links "$cross/downloads" --requirement "$root/tools/cross/requirements.txt" "$cross"/wheel/*.whl "$@"
}

windows_python() {
  install_windows_wheel
  target_pytest installed_python --confcutdir=systems systems
  # Wine makes no symbolic links, though it says that it has.
  target_pytest installed_python "${provider_tests[@]}" -k 'not through_links'
}

# Its interface is C, so the plug-in needs no particular compiler. PyTorch's needs Microsoft's.
windows_tensorflow() {
  local wanted=$root/tools/tensorflow-requirements.txt
  download_wheels --platform=win_amd64 --requirement "$wanted"
  install_windows_wheel --requirement "$wanted"
  target_pytest installed_python --confcutdir=systems systems/test_front_ends.py --front-ends=tensorflow
}
