# Fails if a file in FOLDER includes a project header whose layer does not match ALLOWED, or if LAYER is
# not Vulkan's and one includes Vulkan's or glslang's headers.
# Their paths would not fit on a command line of Windows'.
file(GLOB_RECURSE files ${FOLDER}/*.h ${FOLDER}/*.cpp)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^#include \"")
  list(FILTER includes EXCLUDE REGEX "\"(${ALLOWED})/")
  if(includes)
    message(FATAL_ERROR "${file} may include only from ${ALLOWED}, but has ${includes}")
  endif()
  file(STRINGS ${file} foreign REGEX "^#include <(vulkan|glslang)/")
  if(foreign AND NOT LAYER MATCHES "^vulkan")
    message(FATAL_ERROR "${file} is outside the Vulkan back end, but has ${foreign}")
  endif()
endforeach()
