# The compiler that builds Pumice has no libFuzzer.
name: pumice-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22
  - compiler-rt=22
  - fmt
