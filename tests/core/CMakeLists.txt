file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(core_tests ${sources})
target_link_libraries(core_tests PRIVATE pumice mock_gpu pumice_warnings fmt::fmt GTest::gmock_main)

add_executable(instruction_sets instruction_sets.cpp)
target_link_libraries(instruction_sets PRIVATE pumice pumice_warnings fmt::fmt)
add_dependencies(core_tests instruction_sets)
