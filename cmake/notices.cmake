# Installs the licences of the libraries that a wheel or an archive has compiled in or carries.
# Releases take those libraries from conda-forge or from vcpkg.

function(pumice_install_notices destination)
  cmake_path(GET XXHASH_INCLUDE_DIR PARENT_PATH prefix)
  foreach(package fmt glslang libcxx libhwy libvulkan-headers nlohmann_json spirv-tools xxhash)
    file(GLOB records "${prefix}/conda-meta/${package}-[0-9]*.json")
    foreach(record IN LISTS records)
      file(READ "${record}" text)
      string(JSON unpacked GET "${text}" extracted_package_dir)
      file(TO_CMAKE_PATH "${unpacked}" unpacked)
      install(DIRECTORY "${unpacked}/info/licenses/" DESTINATION ${destination}/${package} OPTIONAL ${ARGN})
    endforeach()
  endforeach()
  foreach(port fmt glslang highway nlohmann-json vulkan-headers xxhash)
    install(FILES "${prefix}/share/${port}/copyright" DESTINATION ${destination}/${port} OPTIONAL ${ARGN})
  endforeach()
endfunction()
