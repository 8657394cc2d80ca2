#include "tile/lexer.h"

namespace pumice::tile {
namespace {

constexpr size_t kLongestToken = 255;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kWordCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::string_view kSingleSymbols = "()[]{},;:?=+-*/<>&|^~";
constexpr std::string_view kDoubleSymbols[] = {"->", "==", "!=", "<=", ">=", "<<", ">>"};

size_t skip(std::string_view text, size_t from, std::string_view characters) {
  return std::min(text.find_first_not_of(characters, from), text.size());
}

bool has_one_of(std::string_view text, size_t at, std::string_view characters) {
  return at < text.size() && characters.find(text[at]) != std::string_view::npos;
}

size_t skip_blanks_and_comments(std::string_view text, size_t at) {
  while (has_one_of(text, at = skip(text, at, " \t\r\n\f\v"), "#")) at = text.find_first_of("\r\n", at);
  return at;
}

size_t length_of_number(std::string_view text) {
  size_t end = skip(text, 0, kDigits);
  if (has_one_of(text, end, ".")) end = skip(text, end + 1, kDigits);
  // With no digits after it, the e of `2e` is an index.
  const size_t exponent = end + (has_one_of(text, end + 1, "+-") ? 2 : 1);
  return has_one_of(text, end, "eE") && has_one_of(text, exponent, kDigits) ? skip(text, exponent, kDigits)
                                                                            : end;
}

Token scan_token(const Source& source, Location start) {
  using Kind = Token::Kind;
  const std::string_view rest = source.text().substr(start);
  const auto token = [&](Kind kind, size_t length) { return Token{kind, rest.substr(0, length), start}; };
  if (rest.empty()) return token(Kind::End, 0);

  const char first = rest.front();
  const bool is_upper = first >= 'A' && first <= 'Z';
  if (is_upper || (first >= 'a' && first <= 'z')) {
    const size_t length = skip(rest, 0, kWordCharacters);
    return token(is_upper ? Kind::Name : Kind::Word, length + (has_one_of(rest, length, "'") ? 1 : 0));
  }
  if (has_one_of(rest, first == '.' ? 1 : 0, kDigits)) {
    const size_t length = length_of_number(rest);
    return token(length == skip(rest, 0, kDigits) ? Kind::Integer : Kind::Real, length);
  }
  if (std::ranges::count(kDoubleSymbols, rest.substr(0, 2)) > 0) return token(Kind::Symbol, 2);
  if (has_one_of(rest, 0, kSingleSymbols)) return token(Kind::Symbol, 1);
  if (first > ' ' && first <= '~') source.fail(start, "'{}' has no meaning in Tile", first);
  source.fail(start, "outside comments, Tile is printable ASCII, but here is the byte {:#04x}",
              static_cast<unsigned char>(first));
}

}  // namespace

Token token_at(const Source& source, Location from) {
  const Token token = scan_token(source, skip_blanks_and_comments(source.text(), from));
  source.require(token.text.size() <= kLongestToken, token.location,
                 "a name or a number may have at most {} characters", kLongestToken);
  return token;
}

}  // namespace pumice::tile
