#include "tile/formula_parser.h"

namespace pumice::tile {
namespace {

class FunctionParser : public FormulaParser {
 public:
  using FormulaParser::FormulaParser;

  syntax::Function function() {
    syntax::Function function{.location = next().location};
    expect("function");
    expect("(");
    list_until(")", [&] { function.inputs.push_back(input()); });
    expect("->");
    expect("(");
    if (next().text == ")") fail_expecting("an output's name");
    list_until(")", [&] { function.outputs.push_back(tensor_name()); });
    expect("{");
    while (!accept("}")) {
      while (accept("[")) skip_attribute();
      function.statements.push_back(statement());
      expect(";");
    }
    expect_end();
    return function;
  }

 private:
  syntax::Name tensor_name() { return expect_name(Token::Kind::Name, "a tensor's name"); }

  syntax::Input input() {
    syntax::Input input{tensor_name()};
    if (!accept("[")) return input;
    std::vector<syntax::Name>& dimensions = input.dimensions.emplace();
    list_until("]", [&] { dimensions.push_back(expect_name(Token::Kind::Name, "a dimension's name")); });
    return input;
  }

  void skip_attribute() {
    expect("[");
    expect_name(Token::Kind::Word, "an attribute's name");
    if (accept("(")) list_until(")", [&] { expect_name(Token::Kind::Word, "a parameter"); });
    expect("]");
    expect("]");
  }

  syntax::Statement statement() {
    if (next().kind == Token::Kind::End) fail_expecting("'}'");
    syntax::Name target = tensor_name();
    if (accept("[")) return contraction(std::move(target));
    expect("=");
    return syntax::Assignment{std::move(target), expression()};
  }

  syntax::Contraction contraction(syntax::Name target) {
    contraction_ = {.output = {std::move(target)}};
    output_shape();
    contraction_.aggregation = aggregation();
    body();
    while (accept(",")) {
      syntax::Formula bounded = subscript();
      expect("<");
      contraction_.constraints.push_back({std::move(bounded), expression()});
    }
    while (next().text == "default" || next().text == "no_defract") {
      const Token word = take();
      if (word.text == "no_defract") continue;
      source().require(!contraction_.fallback, word.location, "a contraction has at most one default");
      contraction_.fallback = tensor_name();
    }
    return std::move(contraction_);
  }

  void output_shape() {
    if (accept("]")) return;
    if (!accept(":")) {
      do contraction_.output.subscripts.push_back(subscript());
      while (accept(","));
      if (!accept(":")) fail_expecting("':' and the output's sizes");
    }
    list_until("]", [&] { contraction_.sizes.push_back(expression()); });
  }

  Aggregation aggregation() {
    // With no blank between them, the two signs of `= =(` are one token.
    if (accept("==")) return Aggregation::Assign;
    expect("=");
    if (accept("+")) return Aggregation::Sum;
    if (accept("*")) return Aggregation::Product;
    if (accept(">")) return Aggregation::Max;
    if (accept("<")) return Aggregation::Min;
    if (accept("=")) return Aggregation::Assign;
    fail_expecting("an aggregation, which is one of + * > < =");
  }

  void body() {
    expect("(");
    operand();
    if (accept(")")) return;
    contraction_.combination = accept("+") ? "add" : accept("*") ? "mul" : accept("==") ? "cmp_eq" : "";
    if (contraction_.combination.empty()) fail_expecting("'+', '*', '==' or ')'");
    operand();
    if (contraction_.combination == "cmp_eq" && accept("?")) operand();
    if (!accept(")")) fail_expecting("')', because a contraction combines only two tensors");
  }

  void operand() {
    syntax::Reference reference{tensor_name()};
    expect("[");
    list_until("]", [&] { reference.subscripts.push_back(subscript()); });
    contraction_.operands.push_back(std::move(reference));
  }

  /// A polynomial, whose indices become the contraction's.
  syntax::Formula subscript() {
    syntax::Formula formula = polynomial();
    std::vector<syntax::Name>& indices = contraction_.indices;
    for (const syntax::Item& item : formula.items) {
      if (item.kind != syntax::Item::Kind::Index) continue;
      if (std::ranges::count(indices, item.name.text, &syntax::Name::text) == 0) indices.push_back(item.name);
      source().require(indices.size() <= kMostIndices, item.name.location,
                       "a contraction may have at most {} indices", kMostIndices);
    }
    return formula;
  }

  syntax::Contraction contraction_;
};

}  // namespace

syntax::Function parse(const Source& source) { return FunctionParser(source).function(); }

}  // namespace pumice::tile
