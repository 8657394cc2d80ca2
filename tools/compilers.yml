# Compilers that stand in for those of Windows and macOS. This libc++ is about that of Xcode 16.
name: pumice-compilers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=18
  - gxx_impl_win-64
  - libcxx-devel=18
