# Unpacks Mesa's drivers for GPUs into $mesa, with stand-ins for the kernel's, for ./dev kernels. Nothing is
# installed. They are Debian's, of a release that is newer than the system may be, so they come with their C library.

mesa_release=trixie

# Runs apt on that release alone, and leaves the system's own lists as they are.
apt_for_mesa() {
  local state=$mesa/apt
  apt-get --quiet --yes --target-release $mesa_release-backports -o Dir::Etc::sourcelist="$state/sources.list" \
    -o Dir::Etc::sourceparts=/dev/null -o Dir::State::lists="$state/lists" -o Dir::State::status=/dev/null \
    -o Dir::Cache="$state" -o Dir::Cache::archives="$state" -o APT::Sandbox::User="$(id -un)" "$@"
}

download_mesa() {
  local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg suite package
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 2>/dev/null | grep -m1 '/debian/$') || true
  [[ $mirror && -f $keyring ]] || fail "kernels needs apt, with a mirror of Debian among its sources"
  mkdir -p "$mesa"/apt/{lists/partial,partial}
  for suite in $mesa_release{,-backports}; do
    printf '%s\n' {deb,deb-src}" [signed-by=$keyring] $mirror $suite main"
  done >"$mesa/apt/sources.list"
  installing apt_for_mesa update
  installing apt_for_mesa install --download-only --no-install-recommends mesa-vulkan-drivers mesa-drm-shim
  for package in "$mesa"/apt/*.deb; do dpkg --extract "$package" "$mesa"; done
}

# Debian packages the stand-ins for AMD's and NVIDIA's, but not this one.
build_stand_in_for_intel() (
  local shim=src/intel/tools/libintel_noop_drm_shim.so
  conda_environment "$root/tools/kernel_survey/mesa.yml" "$mesa/tools"
  cd "$mesa/apt"
  installing apt_for_mesa source --download-only mesa
  tar --extract --file mesa_*.orig.tar.xz
  cd mesa-*/
  export PATH=$mesa/tools/bin:$PATH PKG_CONFIG_PATH=$mesa/tools/lib/pkgconfig
  with_progress configuring . '^$' meson setup build --buildtype=plain --auto-features=disabled --wrap-mode=nodownload \
    -Dtools=drm-shim,intel -Dgallium-drivers= -Dvulkan-drivers= -Dplatforms= -Dopengl=false -Dglx=disabled \
    -Dexpat=enabled -Dzlib=enabled
  with_progress building . '^$' ninja -C build $shim
  cp build/$shim "$mesa/usr/lib/x86_64-linux-gnu"
)

unpack_mesa() {
  [[ $(cat "$mesa/release" 2>/dev/null) == "$mesa_release" ]] && return
  [[ $(uname -sm) == 'Linux x86_64' ]] || fail "kernels needs Linux on x86-64"
  echo "dev: unpacking Mesa's drivers for GPUs, in $mesa"
  rm -rf "$mesa"
  download_mesa
  build_stand_in_for_intel
  rm -rf "$mesa/apt" "$mesa/tools"
  # Last, so that an interrupted set-up starts again.
  echo $mesa_release >"$mesa/release"
}
