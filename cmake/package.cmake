# Installs the C API, as the component `library`, with a CMake package and a pkg-config file.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Pumice)
install(TARGETS pumice EXPORT Pumice COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/pumice TYPE INCLUDE COMPONENT library)
install(EXPORT Pumice NAMESPACE Pumice:: FILE PumiceConfig.cmake DESTINATION ${package} COMPONENT library)
write_basic_package_version_file(PumiceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/PumiceConfigVersion.cmake DESTINATION ${package} COMPONENT library)

# Relative to the file itself, so that the prefix may be chosen or moved later.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT pumice.pc @ONLY CONTENT [=[
Name: Pumice
Description: Deep learning on any GPU, through Vulkan
Version: @PROJECT_VERSION@
Cflags: -I${pcfiledir}/@to_headers@
Libs: -L${pcfiledir}/.. -lpumice
]=])
install(FILES ${PROJECT_BINARY_DIR}/pumice.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
