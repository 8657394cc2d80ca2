# pumice_layer(NAME USES layer... SOURCES file... [LIBRARIES target...])
#
# One folder of src/, as an object library. The build fails if the folder includes a header from a
# layer that it does not list, or if it lies outside vulkan/ and includes Vulkan's or glslang's.
function(pumice_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;SOURCES;LIBRARIES")
  list(TRANSFORM layer_SOURCES PREPEND ${name}/)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.h ${name}/*.cpp)
  string(JOIN "|" allowed ${name} ${layer_USES})
  string(REPLACE / _ id ${name})
  set(check ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)
  add_custom_command(
    OUTPUT ${id}.checked
    COMMAND ${CMAKE_COMMAND} "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${name}" "-DALLOWED=${allowed}"
            -DLAYER=${name} -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch ${id}.checked
    DEPENDS ${files} ${check}
    COMMENT "Checking what ${name} includes"
    VERBATIM)

  add_library(pumice_${id} OBJECT ${layer_SOURCES} ${id}.checked)
  target_include_directories(pumice_${id} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(pumice_${id} PRIVATE pumice_warnings fmt::fmt ${layer_LIBRARIES})
  target_link_libraries(pumice PRIVATE pumice_${id})
endfunction()
