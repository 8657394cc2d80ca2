# What Mesa's build system asks for, to make its stand-in for Intel's kernel driver.
name: pumice-mesa
channels:
  - conda-forge
  - nodefaults
dependencies:
  - bison
  - expat
  - flex
  - libdrm
  - mako
  - meson
  - packaging
  - pyyaml
  - zlib
