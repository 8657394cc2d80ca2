add_library(absent_gpu SHARED EXCLUDE_FROM_ALL absent_gpu.cpp)
target_include_directories(absent_gpu SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_link_libraries(absent_gpu PRIVATE pumice_warnings)
set_target_properties(absent_gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GENERATE OUTPUT absent_gpu.json CONTENT [=[
{
  "file_format_version": "1.1.0",
  "layer": {
    "name": "VK_LAYER_PUMICE_absent_gpu",
    "description": "Compiles kernels, and runs none",
    "type": "GLOBAL",
    "library_path": "$<TARGET_FILE:absent_gpu>",
    "api_version": "1.3.0",
    "implementation_version": "1",
    "functions": {"vkGetInstanceProcAddr": "absent_gpu_instance_function", "vkGetDeviceProcAddr": "absent_gpu_device_function"}
  }
}
]=])
