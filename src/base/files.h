#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace pumice {

/// For messages. On Windows `string()` throws for a letter that the code page lacks.
inline std::string in_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

/// Makes `path` hold `contents`, creating its folder if need be. No reader sees half of it, and a failure
/// leaves what was there.
std::error_code replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace pumice
