cmake_minimum_required(VERSION 3.25)
project(pumice VERSION 0.1.0 LANGUAGES CXX)

option(PUMICE_PYTHON "Build the Python package" ON)
option(PUMICE_TORCH "Build the PyTorch plug-in, if torch is installed" ON)
option(PUMICE_TENSORFLOW "Build the TensorFlow plug-in" ON)
option(PUMICE_ONNXRUNTIME "Build the ONNX Runtime provider, if its headers are found" ON)
option(PUMICE_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Parsing Vulkan-Hpp, PyTorch and the standard library takes longer than all of Pumice, so files share that.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each target's files in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 13)
set(CMAKE_INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON CACHE BOOL "Find libraries where they were when it was built")

include(cmake/dependencies.cmake)

if(WIN32)
  # The same names with any compiler.
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_SHARED_MODULE_PREFIX "")
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN)
endif()

add_library(pumice_warnings INTERFACE)
if(MSVC)
  add_compile_options(/bigobj /utf-8 /Zc:preprocessor)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
else()
  target_compile_options(pumice_warnings INTERFACE -Wall -Wextra -Wno-missing-field-initializers)
endif()

# These would fuse a multiplication and an addition of their own accord, and so round tables and shapes differently.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT MSVC)
  add_compile_options(-ffp-contract=off)
elseif(MSVC AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options(/clang:-ffp-contract=off /clang:-fno-strict-aliasing)
endif()

add_subdirectory(src)
include(cmake/notices.cmake)
if(SKBUILD)
  pumice_install_notices(${SKBUILD_METADATA_DIR}/licenses)
else()
  include(cmake/package.cmake)
endif()

# All that users get, with no tests.
add_custom_target(product)

if(PUMICE_PYTHON)
  add_subdirectory(python)
endif()

if(TORCH_DIR)
  add_subdirectory(plugins/torch)
elseif(PUMICE_PYTHON AND PUMICE_TORCH)
  message(STATUS "torch is not installed, so its plug-in is left out")
endif()

if(PUMICE_PYTHON AND PUMICE_TENSORFLOW)
  add_subdirectory(plugins/tensorflow)
endif()

if(PUMICE_ONNXRUNTIME AND ONNXRUNTIME_INCLUDE_DIR)
  add_subdirectory(plugins/onnxruntime)
elseif(PUMICE_ONNXRUNTIME)
  message(STATUS "ONNX Runtime's headers were not found, so its provider is left out")
endif()

if(PUMICE_TESTS)
  include(cmake/vulkan_layer.cmake)
  add_subdirectory(tests/mock_gpu)
  add_subdirectory(tests/core)
  add_subdirectory(benchmarks)
  add_subdirectory(tools/kernel_survey)
endif()
