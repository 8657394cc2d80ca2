# Fails if one of FILES includes a project header whose layer does not match ALLOWED.
foreach(file IN LISTS FILES)
  file(STRINGS ${file} includes REGEX "^#include \"")
  list(FILTER includes EXCLUDE REGEX "\"(${ALLOWED})/")
  if(includes)
    message(FATAL_ERROR "${file} may include only from ${ALLOWED}, but has ${includes}")
  endif()
endforeach()
