find_path(TORCH_INCLUDE_DIR ATen/ATen.h HINTS ${TORCH_DIR}/include NO_CMAKE_PATH REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu HINTS ${TORCH_DIR}/lib NO_CMAKE_PATH REQUIRED)
find_library(C10_LIBRARY c10 HINTS ${TORCH_DIR}/lib NO_CMAKE_PATH REQUIRED)

# ATen/NativeMetaFunctions.h should do this, but names headers that torch does not ship.
file(GLOB checks RELATIVE ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/ATen/ops/*_meta.h)
list(TRANSFORM checks REPLACE "(.+)" "#include <\\1>\n")
string(JOIN "" checks ${checks})
file(CONFIGURE OUTPUT generated/aten_checks.h CONTENT "${checks}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_torch NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_torch PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(_torch SYSTEM PRIVATE ${TORCH_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_precompile_headers(_torch PRIVATE aten.h)
target_link_libraries(_torch PRIVATE pumice pumice_warnings ${TORCH_CPU_LIBRARY} ${C10_LIBRARY})
install(TARGETS _torch LIBRARY DESTINATION pumice)
add_dependencies(product _torch)
