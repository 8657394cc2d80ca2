# Only ONNX Runtime's headers are needed. The library then loads in that version and in any later one.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(pumice_onnxruntime MODULE ${sources})
set_target_properties(pumice_onnxruntime PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_definitions(pumice_onnxruntime PRIVATE PUMICE_VERSION="${PROJECT_VERSION}")
target_include_directories(pumice_onnxruntime PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(pumice_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(pumice_onnxruntime PRIVATE pumice pumice_warnings fmt::fmt)
# Devices stay open until the process ends, so ONNX Runtime must not unload their code.
target_link_options(pumice_onnxruntime PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)
install(TARGETS pumice_onnxruntime LIBRARY DESTINATION pumice)
add_dependencies(product pumice_onnxruntime)
