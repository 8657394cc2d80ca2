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

# `cpack` makes a release archive of that, with the shared libraries that it needs from PUMICE_CARRY_FROM.
set(PUMICE_CARRY_FROM "" CACHE PATH "The folder of the shared libraries that a release archive carries")
configure_file(cmake/carry.cmake.in carry.cmake @ONLY)
install(CODE "set(library \"$<TARGET_FILE:pumice>\")\ninclude(\"${PROJECT_BINARY_DIR}/carry.cmake\")"
  COMPONENT carried EXCLUDE_FROM_ALL)
install(FILES LICENSE TYPE DOC COMPONENT carried EXCLUDE_FROM_ALL)
pumice_install_notices(${CMAKE_INSTALL_DOCDIR} COMPONENT carried EXCLUDE_FROM_ALL)

string(TOLOWER ${PROJECT_NAME}-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
set(CPACK_GENERATOR TGZ)
if(WIN32)
  set(CPACK_GENERATOR ZIP)
endif()
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} pumice library / ${PROJECT_BINARY_DIR} pumice carried /)
set(CPACK_STRIP_FILES ON)
include(CPack)
