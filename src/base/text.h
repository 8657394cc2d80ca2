#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pumice {

std::string_view trim(std::string_view text);
std::string lowercase(std::string text);

/// The comma-separated items of `text`, trimmed, without the blank ones. A comma in brackets, as in
/// "llvmpipe (LLVM 21, 256 bits)", separates nothing.
std::vector<std::string> split_list(std::string_view text);

/// As "1.50 GiB".
std::string format_bytes(int64_t bytes);

}  // namespace pumice
