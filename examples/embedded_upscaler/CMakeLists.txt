cmake_minimum_required(VERSION 3.25)
project(upscaler LANGUAGES CXX)

find_package(Pumice REQUIRED)
find_package(Vulkan REQUIRED COMPONENTS glslangValidator)

add_executable(upscaler main.cpp luma.h colour.h)
target_compile_features(upscaler PRIVATE cxx_std_20)
target_include_directories(upscaler PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(upscaler PRIVATE Pumice::pumice Vulkan::Vulkan)

foreach(pass luma colour)
  add_custom_command(
    OUTPUT ${pass}.h
    COMMAND Vulkan::glslangValidator --quiet --target-env vulkan1.2 --vn ${pass}_spirv -o ${pass}.h
            ${CMAKE_CURRENT_SOURCE_DIR}/${pass}.comp
    DEPENDS ${pass}.comp frame.glsl)
endforeach()
