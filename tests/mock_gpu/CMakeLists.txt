add_library(mock_gpu SHARED failures.cpp heaps.cpp layer.cpp properties.cpp queues.cpp sharing.cpp)
target_include_directories(mock_gpu PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(mock_gpu INTERFACE MOCK_GPU_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
pumice_vulkan_layer(mock_gpu "A GPU's heaps, queues and failures, for tests")
