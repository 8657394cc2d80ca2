# Builds and tests the wheels and the C API's archives. A tag also puts them in a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.product }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        product: [wheels, archive]
        # An archive needs the C library of the system that built it, so Linux's is an old one.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    env:
      MACOSX_DEPLOYMENT_TARGET: "14.0"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - if: runner.os != 'Windows'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - name: Install the libraries from conda-forge
        if: runner.os != 'Windows'
        run: |
          micromamba create --yes --prefix /tmp/dependencies --file tools/wheel.yml
          echo "DEPENDENCIES=/tmp/dependencies" >>"$GITHUB_ENV"
          echo "MAMBA_EXE=$(command -v micromamba)" >>"$GITHUB_ENV"

      # conda-forge lacks them for Arm. These are static, so no other copy of a DLL can be found in their place.
      - name: Build the libraries with vcpkg
        if: runner.os == 'Windows'
        env:
          GH_TOKEN: ${{ github.token }}
          TRIPLET: ${{ runner.arch == 'ARM64' && 'arm64' || 'x64' }}-windows-static-md
        run: |
          vcpkg install --triplet "$TRIPLET" --x-install-root C:/vcpkg-installed \
            fmt glslang highway nlohmann-json pkgconf vulkan-headers xxhash
          cp -R "C:/vcpkg-installed/$TRIPLET" C:/dependencies
          mkdir -p C:/dependencies/bin
          cp C:/dependencies/tools/pkgconf/* C:/dependencies/bin
          gh release download v1.24.2 --repo microsoft/onnxruntime --pattern 'onnxruntime-win-x64-1*.zip' --output ort.zip
          7z e ort.zip -oC:/dependencies/include/onnxruntime '*/include/*.h'
          rm ort.zip
          echo "DEPENDENCIES=C:/dependencies" >>"$GITHUB_ENV"

      - name: Take Clang, because Highway has no NEON under Microsoft's compiler
        if: runner.os == 'Windows' && runner.arch == 'ARM64'
        run: echo "CMAKE_ARGS=-TClangCL" >>"$GITHUB_ENV"

      - if: matrix.product == 'wheels'
        uses: pypa/cibuildwheel@v3.2.1
        with:
          output-dir: dist

      - name: Build and check the archive
        if: matrix.product == 'archive'
        run: |
          if [[ $RUNNER_OS == Linux ]]; then export CC=gcc-12 CXX=g++-12; fi
          tools/build-archive "$DEPENDENCIES" dist

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.product }}-${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes
