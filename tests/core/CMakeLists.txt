file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(core_tests ${sources})
target_link_libraries(core_tests PRIVATE pumice mock_gpu pumice_warnings fmt::fmt GTest::gmock_main)
