#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace pumice {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items;
  size_t start = 0;
  int open_brackets = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size() && (text[at] != ',' || open_brackets > 0)) {
      open_brackets += (text[at] == '(' ? 1 : 0) - (text[at] == ')' ? 1 : 0);
      continue;
    }
    if (const std::string_view item = trim(text.substr(start, at - start)); !item.empty())
      items.emplace_back(item);
    start = at + 1;
  }
  return items;
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (amount < 1024) return fmt::format("{:.2f} {}", amount, unit);
    amount /= 1024;
  }
  return fmt::format("{:.2f} TiB", amount);
}

}  // namespace pumice
