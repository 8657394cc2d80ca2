# Fails if one of FILES includes a project header whose layer does not match ALLOWED, or if LAYER is
# not Vulkan's and one includes Vulkan's or glslang's headers.
foreach(file IN LISTS FILES)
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
