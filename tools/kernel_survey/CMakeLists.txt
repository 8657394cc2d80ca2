add_library(absent_gpu SHARED EXCLUDE_FROM_ALL absent_gpu.cpp)
pumice_vulkan_layer(absent_gpu "Compiles kernels, and runs none")
