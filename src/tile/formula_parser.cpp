#include "tile/formula_parser.h"

#include <locale>
#include <sstream>

namespace pumice::tile {
namespace {

struct BinaryOperator {
  std::string_view symbol;
  std::string_view function;
  int precedence;
};

constexpr int kEquality = 4;
constexpr int kComparison = 5;
/// Polynomials have only the operators from here up.
constexpr int kAddition = 7;

// clang-format off
constexpr BinaryOperator kBinaryOperators[] = {
    {"^", "bit_xor", 1},
    {"|", "bit_or", 2},
    {"&", "bit_and", 3},
    {"==", "cmp_eq", kEquality}, {"!=", "cmp_ne", kEquality},
    {"<", "cmp_lt", kComparison}, {"<=", "cmp_le", kComparison},
    {">", "cmp_gt", kComparison}, {">=", "cmp_ge", kComparison},
    {"<<", "bit_left", 6}, {">>", "bit_right", 6},
    {"+", "add", kAddition}, {"-", "sub", kAddition},
    {"*", "mul", 8}, {"/", "div", 8},
};
// clang-format on

syntax::Name name_in(const Token& token) { return {std::string(token.text), token.location}; }

}  // namespace

using syntax::Item;

Token FormulaParser::take() {
  previous_end_ = next_.end();
  return std::exchange(next_, token_at(source_, previous_end_));
}

bool FormulaParser::accept(std::string_view text) {
  if (next_.text != text) return false;
  take();
  return true;
}

void FormulaParser::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("'{}'", text));
}

void FormulaParser::expect_end() const {
  if (next_.kind != Token::Kind::End) fail_expecting("the end of the source");
}

syntax::Name FormulaParser::expect_name(Token::Kind kind, std::string_view role) {
  if (next_.kind == kind) return name_in(take());
  const bool has_wrong_case = next_.kind == Token::Kind::Word || next_.kind == Token::Kind::Name;
  if (!has_wrong_case) fail_expecting(role);
  fail_expecting(
      fmt::format("{}, which starts in {} case", role, kind == Token::Kind::Name ? "upper" : "lower"));
}

void FormulaParser::fail_expecting(std::string_view wanted) const {
  if (next_.kind == Token::Kind::End) source_.fail(previous_end_, "expected {}, but the source ends", wanted);
  source_.fail(next_.location, "expected {}, but found '{}'", wanted, next_.text);
}

syntax::Formula FormulaParser::expression() { return formula(Grammar::Expression); }
syntax::Formula FormulaParser::polynomial() { return formula(Grammar::Polynomial); }

syntax::Formula FormulaParser::formula(Grammar grammar) {
  const Location start = next_.location;
  grammar_ = grammar;
  conditional(0);
  return {std::exchange(items_, {}), start};
}

void FormulaParser::conditional(int depth) {
  if (grammar_ == Grammar::Polynomial) return binary(kAddition, depth);
  binary(0, depth);
  const Location location = next_.location;
  if (!accept("?")) return;
  conditional(depth + 1);
  expect(":");
  conditional(depth + 1);
  call("cond", location, 3);
}

void FormulaParser::binary(int lowest_precedence, int depth) {
  unary(depth);
  for (int previous = 0;;) {
    const auto* const row = std::ranges::find(kBinaryOperators, next_.text, &BinaryOperator::symbol);
    if (row == std::end(kBinaryOperators) || row->precedence < lowest_precedence) return;
    const Location location = take().location;
    source_.require(row->precedence != previous || (previous != kEquality && previous != kComparison),
                    location, "comparisons do not chain: join them with '&'");
    previous = row->precedence;
    binary(row->precedence + 1, depth);
    call(row->function, location, 2);
  }
}

void FormulaParser::unary(int depth) {
  const Location location = next_.location;
  source_.require(depth <= kDeepestNesting, location, "this nests more than {} deep", kDeepestNesting);
  if (next_.text == "-" || (next_.text == "~" && grammar_ == Grammar::Expression)) {
    const std::string_view function = take().text == "-" ? "neg" : "bit_not";
    unary(depth + 1);
    call(function, location, 1);
  } else if (accept("(")) {
    conditional(depth + 1);
    expect(")");
  } else if (grammar_ == Grammar::Expression) {
    expression_operand(depth);
  } else {
    polynomial_operand();
  }
}

void FormulaParser::expression_operand(int depth) {
  if (next_.kind == Token::Kind::Integer || next_.kind == Token::Kind::Real) return number();
  if (next_.kind != Token::Kind::Name && next_.kind != Token::Kind::Word) fail_expecting("a value");
  const Token name = take();
  if (name.kind == Token::Kind::Name) {
    source_.require(next_.text != "[", next_.location,
                    "only a contraction has subscripts, as in O[i : N] = +({}[i])", name.text);
    items_.push_back({Item::Kind::Name, name_in(name)});
    return;
  }
  source_.require(accept("("), name.location,
                  "'{}' is not a value: tensors and dimensions start in upper case", name.text);
  size_t arguments = 0;
  list_until(")", [&] {
    conditional(depth + 1);
    ++arguments;
  });
  call(name.text, name.location, arguments);
}

void FormulaParser::polynomial_operand() {
  if (next_.kind == Token::Kind::Name || next_.kind == Token::Kind::Word) {
    const Token name = take();
    items_.push_back({name.kind == Token::Kind::Name ? Item::Kind::Name : Item::Kind::Index, name_in(name)});
    return;
  }
  if (next_.kind != Token::Kind::Integer) fail_expecting("an index, a dimension or an integer");
  number();
  if (next_.kind != Token::Kind::Word) return;
  const Location location = next_.location;
  polynomial_operand();
  call("mul", location, 2);
}

void FormulaParser::number() {
  const Token token = take();
  double value = 0;
  // Apple's library has no `from_chars` for floats.
  std::istringstream digits{std::string(token.text)};
  digits.imbue(std::locale::classic());
  digits >> value;
  const bool is_integer = token.kind == Token::Kind::Integer;
  source_.require(!digits.fail() && (!is_integer || value <= kLargestInteger), token.location,
                  "this number is out of range");
  items_.push_back({Item::Kind::Number,
                    {"", token.location},
                    is_integer ? Scalar(static_cast<int64_t>(value)) : Scalar(value)});
}

void FormulaParser::call(std::string_view function, Location location, size_t arguments) {
  items_.push_back({Item::Kind::Call, {std::string(function), location}, 0, arguments});
}

syntax::Formula parse_expression(const Source& source) {
  FormulaParser parser(source);
  syntax::Formula formula = parser.expression();
  parser.expect_end();
  return formula;
}

}  // namespace pumice::tile
