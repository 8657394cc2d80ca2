#include "tile/source.h"

namespace pumice::tile {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
/// A longer line is quoted only this far to each side of the caret.
constexpr size_t kQuotedColumns = 100;

/// One column for each character, so that the caret lines up, and no bytes that a terminal would act on.
std::string printable(std::string_view text) {
  std::string shown;
  for (const unsigned char byte : text) {
    const bool continues_a_character = (byte & 0xC0) == 0x80;
    if (byte == '\t') {
      shown += ' ';
    } else if (!continues_a_character) {
      shown += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '?';
    }
  }
  return shown;
}

}  // namespace

Source::Source(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text_ = text.substr(0, kLongestSource + 1);
  require(text.size() <= kLongestSource, 0, "the source has {} bytes, and the limit is {}", text.size(),
          kLongestSource);
}

size_t Source::line_of(Location location) const {
  size_t line = 1;
  for (size_t at = 0; at < location; ++at) {
    if (text_[at] == '\n' || (text_[at] == '\r' && text_[at + 1] != '\n')) ++line;
  }
  return line;
}

std::string Source::describe(Location location, std::string_view cause) const {
  std::string_view before = text().substr(0, location);
  before.remove_prefix(before.find_last_of("\r\n") + 1);
  std::string_view after = text().substr(location, kQuotedColumns);
  after = after.substr(0, after.find_first_of("\r\n"));

  std::string lead = printable(before);
  const size_t column = lead.size() + 1;
  if (lead.size() > kQuotedColumns) lead = "..." + lead.substr(lead.size() - kQuotedColumns);
  return fmt::format("line {}, column {}: {}\n  {}{}\n  {:>{}}", line_of(location), column, cause, lead,
                     printable(after), '^', lead.size() + 1);
}

}  // namespace pumice::tile
