# pumice_layer(NAME USES layer... SOURCES file... [LIBRARIES target...])
#
# One folder of src/, as an object library. The build fails if the folder includes a header from a
# layer that it does not list.
function(pumice_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;SOURCES;LIBRARIES")
  list(TRANSFORM layer_SOURCES PREPEND ${name}/)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.h ${name}/*.cpp)
  string(JOIN "|" allowed ${name} ${layer_USES})
  set(check ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)
  add_custom_command(
    OUTPUT ${name}.checked
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${allowed}" -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.checked
    DEPENDS ${files} ${check}
    COMMENT "Checking what ${name} includes"
    VERBATIM)

  add_library(pumice_${name} OBJECT ${layer_SOURCES} ${name}.checked)
  target_include_directories(pumice_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(pumice_${name} PRIVATE pumice_warnings fmt::fmt ${layer_LIBRARIES})
  target_link_libraries(pumice PRIVATE pumice_${name})
endfunction()
