#pragma once

#include "tile/lexer.h"
#include "tile/syntax.h"

namespace pumice::tile {

/// Steps through tokens, and parses the formulas among them.
class FormulaParser {
 public:
  explicit FormulaParser(const Source& source) : source_(source), next_(token_at(source, 0)) {}

  syntax::Formula expression();
  syntax::Formula polynomial();
  void expect_end() const;

 protected:
  const Source& source() const { return source_; }
  const Token& next() const { return next_; }
  Token take();
  /// Takes the next token if it is `text`.
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// `role` is what an error calls the name.
  syntax::Name expect_name(Token::Kind kind, std::string_view role);
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

  /// Calls `element` for each element of a list, and takes the symbol that closes it.
  template <class Element>
  void list_until(std::string_view close, Element element) {
    if (accept(close)) return;
    do element();
    while (accept(","));
    if (!accept(close)) fail_expecting(fmt::format("',' or '{}'", close));
  }

 private:
  enum class Grammar : uint8_t { Expression, Polynomial };

  syntax::Formula formula(Grammar grammar);
  // Each of these appends to `items_`. `depth` counts the brackets and operators that are open.
  void conditional(int depth);
  void binary(int lowest_precedence, int depth);
  void unary(int depth);
  void expression_operand(int depth);
  void polynomial_operand();
  void number();
  void call(std::string_view function, Location location, size_t arguments);

  const Source& source_;
  Token next_;
  Location previous_end_ = 0;
  Grammar grammar_ = Grammar::Expression;
  std::vector<syntax::Item> items_;
};

}  // namespace pumice::tile
