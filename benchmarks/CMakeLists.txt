add_executable(planning planning.cpp)
target_link_libraries(planning PRIVATE pumice pumice_warnings fmt::fmt)
