cmake_minimum_required(VERSION 3.25)
project(pumice VERSION 0.1.0 LANGUAGES CXX)

option(PUMICE_PYTHON "Build the Python package" ON)
option(PUMICE_TORCH "Build the PyTorch plug-in" ON)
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
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

add_library(pumice_warnings INTERFACE)
if(NOT MSVC)
  target_compile_options(pumice_warnings INTERFACE -Wall -Wextra -Wno-missing-field-initializers)
endif()

add_subdirectory(src)
if(NOT SKBUILD)
  include(cmake/package.cmake)
endif()

if(PUMICE_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
  add_subdirectory(python)
  if(PUMICE_TORCH)
    add_subdirectory(plugins/torch)
  endif()
endif()

if(PUMICE_TESTS)
  add_subdirectory(tests/mock_gpu)
  add_subdirectory(tests/core)
endif()
