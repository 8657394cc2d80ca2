nanobind_add_module(_core NOSTRIP NB_SUPPRESS_WARNINGS core.cpp tile_bindings.cpp)
target_link_libraries(_core PRIVATE pumice pumice_warnings)
target_compile_definitions(_core PRIVATE PUMICE_VERSION="${PROJECT_VERSION}")
install(TARGETS _core pumice LIBRARY DESTINATION pumice RUNTIME DESTINATION pumice)
