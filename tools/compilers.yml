# Compilers that stand in for those of Windows and macOS. Clang 19's libc++ is that of Xcode 16.3.
name: pumice-compilers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=19
  - gxx_impl_win-64
  - libcxx-devel=19
