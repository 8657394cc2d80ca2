# ./dev arm: builds for Linux on 64-bit Arm, and runs the tests under QEMU, with Debian's libraries and software driver.

parts=(core embedding python)

on_target() { qemu-aarch64 "$@"; }

unpack_arm_libraries() {
  rm -rf "$cross"/{apt,root,build,wheel-build}
  debian_lists "$cross/apt" arm64 $debian_release
  debian_unpack "$cross/apt" "$cross/root" libstdc++-14-dev glslang-dev glslang-tools spirv-tools libfmt-dev libhwy-dev \
    libvulkan-dev libgmock-dev mesa-vulkan-drivers
  ln -s usr/lib "$cross/root/lib"
  borrow_headers "$cross/root/usr"
  rm -rf "$cross/apt"
}

unpack_arm_python() {
  target_python linux-aarch64 pip
  download_wheels --platform=manylinux{2014,_2_{27,28}}_aarch64
  # Lets it start itself, on a machine whose kernel does not hand Arm's programs to QEMU.
  rm "$cross/python/bin/python"
  printf '#!/bin/sh\nexec qemu-aarch64 -0 "$0" "$0%s" "$@"\n' "$python_version" >"$cross/python/bin/python"
  chmod +x "$cross/python/bin/python"
}

prepare_arm() {
  enter_cross arm
  install_system_packages pkgconf qemu-user binutils-aarch64-linux-gnu
  shared_libraries=$cross/root/usr/lib/aarch64-linux-gnu
  once unpack_arm_libraries
  once unpack_arm_python "$root/tools/cross/requirements.txt"
  # The oldest kind that is still sold, so that an instruction which it lacks is caught.
  export QEMU_CPU=${QEMU_CPU:-cortex-a72} QEMU_LD_PREFIX=$cross/root
  export VK_DRIVER_FILES=$(echo "$cross"/root/usr/share/vulkan/icd.d/lvp_icd*.json)
}

arm_core() {
  build_core core_tests
  core_tests "$cross/build"
}

arm_embedding() { pack_and_check qemu-aarch64; }

arm_python() {
  local python=$cross/python/bin/python
  cross_wheel linux-aarch64 ".cpython-${python_version/./}-aarch64-linux-gnu.so" -DPUMICE_TENSORFLOW=OFF \
    -DPython_INCLUDE_DIR="$cross/python/include/python$python_version"
  # ONNX Runtime crashes on this machine's own list of processors, and QEMU looks here first.
  printf 'processor : %s\nFeatures : fp asimd\nCPU implementer : 0x41\nCPU architecture: 8\nCPU part : 0xd08\n\n' \
    $(seq 0 $(($(nproc --all) - 1))) | install -D -m 644 /dev/stdin "$cross/root/proc/cpuinfo"
  installing "$python" -m pip install --no-index --no-compile --find-links "$cross/downloads" --requirement "$root/tools/cross/requirements.txt"
  installing "$python" -m pip install --no-index --no-compile --no-deps --force-reinstall "$cross"/wheel/*.whl
  target_pytest "$python" --confcutdir=systems systems/test_front_ends.py
  # An emulated driver takes seconds to compile each kernel. The CPU provider, which is the reference, needs a later processor.
  QEMU_CPU=neoverse-n1 target_pytest "$python" "${provider_tests[@]}" -k 'not vulkan'
}
