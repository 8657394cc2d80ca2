name: pumice
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch=2.13.*=cpu*
  - torchvision=0.28.*=cpu*
  - keras=3.15.*
  # The provider is built for the oldest ONNX Runtime that has plug-ins, so that it loads in all of them.
  - onnx=1.22.*
  - onnxruntime=1.24.*=*cpu*
  - onnxruntime-cpp=1.24.*=*cpu*
  # Vulkan, with the software driver for machines that have no GPU.
  - glslang
  - libvulkan-headers
  - libvulkan-loader
  - mesa-lavapipe
  - vulkan-validation-layers
  # Build
  - ccache
  - cmake
  - cxx-compiler
  - fmt
  - libhwy
  - nanobind
  - ninja
  - nlohmann_json
  - scikit-build-core
  - xxhash
  # Python
  - filelock
  - matplotlib-base
  - platformdirs
  - rich
  - scikit-learn
  # The manual's site
  - breathe
  - doxygen
  - furo
  - myst-parser
  - sphinx=8
  # Checks
  - clang-22  # the compiler headers that clang-tidy needs
  - clang-tools=22
  - gtest
  - mypy
  - pkg-config
  - pytest
  - pytest-xdist
  - ruff
  - scipy
  - pip
  - pip:
      - expecttest  # which PyTorch's operator database imports
      # The libraries that language models come through.
      - accelerate==1.16.*
      - bitsandbytes==0.51.*
      - gguf==0.19.*
      - optimum-quanto==0.2.*
      - peft==0.22.*
      - torchao==0.18.*
      - transformers==5.27.*
