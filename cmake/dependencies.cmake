# Finds all that the build needs, and names every package that is missing in one message.

set(missing "")
macro(pumice_need found debian conda)
  if(NOT ${found})
    string(APPEND missing "\n  ${debian} (Debian, Ubuntu) or ${conda} (conda-forge)")
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(fmt QUIET)
pumice_need(fmt_FOUND libfmt-dev fmt)
find_package(glslang QUIET)
pumice_need(glslang_FOUND "glslang-dev glslang-tools spirv-tools" glslang)
find_package(hwy 1.0.3 QUIET CONFIG)
pumice_need(hwy_FOUND libhwy-dev libhwy)
find_package(nlohmann_json QUIET)
pumice_need(nlohmann_json_FOUND nlohmann-json3-dev nlohmann_json)
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_raii.hpp HINTS $ENV{VULKAN_SDK}/include)
pumice_need(VULKAN_INCLUDE_DIR libvulkan-dev libvulkan-headers)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
pumice_need(XXHASH_INCLUDE_DIR libxxhash-dev xxhash)

if(PUMICE_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  pumice_need(Python_FOUND python3-dev python)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT nanobind_ROOT)
    string(APPEND missing "\n  nanobind (pip)")
  elseif(Python_FOUND)
    find_package(nanobind CONFIG REQUIRED)
  endif()
endif()

if(PUMICE_TESTS)
  find_package(GTest QUIET CONFIG)
  pumice_need(GTest_FOUND libgmock-dev gtest)
endif()

if(missing)
  message(FATAL_ERROR "Pumice cannot be built until these packages are installed:${missing}")
endif()

# Without either of these, its plug-in is left out.
if(PUMICE_PYTHON AND PUMICE_TORCH)
  # PyTorch's own CMake package would ask for CUDA's toolkit if torch was built with it.
  # The plug-in must match the user's own torch, which pip hides from a build by variables that -E ignores.
  foreach(flags "" -E)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" ${flags} -c "import importlib.util as u; print(u.find_spec('torch').origin)"
      OUTPUT_VARIABLE torch_origin OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(torch_origin)
      break()
    endif()
  endforeach()
  file(TO_CMAKE_PATH "${torch_origin}" torch_origin)
  cmake_path(GET torch_origin PARENT_PATH TORCH_DIR)
endif()
if(TORCH_DIR)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${TORCH_DIR}/version.py)
  file(STRINGS ${TORCH_DIR}/version.py version_line REGEX "^__version__")
  string(REGEX MATCH "[0-9]+\\.[0-9]+" TORCH_SERIES "${version_line}")
  if(TORCH_SERIES VERSION_LESS 2.11)
    message(FATAL_ERROR "Pumice needs torch 2.11 or later, and found ${TORCH_SERIES}: pip install --upgrade torch")
  endif()
endif()
if(PUMICE_ONNXRUNTIME)
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
endif()
