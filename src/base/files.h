#pragma once

#include <filesystem>
#include <string_view>
#include <system_error>

namespace pumice {

/// Makes `path` hold `contents`, creating its folder if need be. No reader sees half of it, and a failure
/// leaves what was there.
std::error_code replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace pumice
