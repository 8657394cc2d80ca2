#pragma once

// What the standard library lacks. No other file calls the operating system.

#include <filesystem>

namespace pumice {

/// Replaces a leading "~" with the home folder, as a shell would.
std::filesystem::path with_home_expanded(const std::filesystem::path& path);

/// Does nothing where there is no `fork`.
void after_fork_in_child(void (*call)());

}  // namespace pumice
