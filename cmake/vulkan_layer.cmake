# Makes the library `target` the Vulkan layer VK_LAYER_PUMICE_<target>, with a manifest beside it.
# It exports <target>_instance_function and <target>_device_function.
function(pumice_vulkan_layer target description)
  target_include_directories(${target} SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE pumice_warnings)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  string(CONFIGURE [=[
{
  "file_format_version": "1.1.0",
  "layer": {
    "name": "VK_LAYER_PUMICE_@target@",
    "description": "@description@",
    "type": "GLOBAL",
    "library_path": "$<TARGET_FILE:@target@>",
    "api_version": "1.3.0",
    "implementation_version": "1",
    "functions": {"vkGetInstanceProcAddr": "@target@_instance_function", "vkGetDeviceProcAddr": "@target@_device_function"}
  }
}
]=] manifest @ONLY)
  file(GENERATE OUTPUT ${target}.json CONTENT "${manifest}")
endfunction()
