#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/scalar.h"
#include "tile/source.h"

namespace pumice::tile {

enum class Aggregation : uint8_t { Sum, Product, Max, Min, Assign };

/// A function as it was written.
namespace syntax {

struct Name {
  std::string text;
  Location location = 0;
};

struct Item {
  enum class Kind : uint8_t { Number, Name, Index, Call };

  Kind kind;
  /// An operator is a call too, of a function such as "add".
  Name name;
  Scalar number = 0;
  size_t arguments = 0;
};

/// An expression or a polynomial, in postfix order, so that no length of it needs recursion.
struct Formula {
  std::vector<Item> items;
  Location location = 0;
};

struct Reference {
  Name tensor;
  std::vector<Formula> subscripts;
};

struct Constraint {
  Formula polynomial;
  Formula limit;
};

struct Assignment {
  Name target;
  Formula value;
};

struct Contraction {
  Reference output;
  std::vector<Formula> sizes;
  Aggregation aggregation = Aggregation::Sum;
  /// With three, the term is the last where the first two are equal.
  std::vector<Reference> operands;
  /// The function of the first two operands.
  std::string combination;
  std::vector<Constraint> constraints;
  std::optional<Name> fallback;
  /// Each index, where it first appears.
  std::vector<Name> indices;
};

using Statement = std::variant<Assignment, Contraction>;

struct Input {
  Name name;
  /// Nothing if it takes any shape.
  std::optional<std::vector<Name>> dimensions;
};

struct Function {
  Location location = 0;
  std::vector<Input> inputs;
  std::vector<Name> outputs;
  std::vector<Statement> statements;
};

/// Works `formula` out from the bottom up. `visit(item, arguments)` gives each item's result.
template <class Result, class Visit>
Result evaluate(const Formula& formula, Visit visit) {
  std::vector<Result> stack;
  for (const Item& item : formula.items) {
    const auto first = stack.end() - static_cast<ptrdiff_t>(item.arguments);
    Result result = visit(item, std::span<const Result>(first, stack.end()));
    stack.erase(first, stack.end());
    stack.push_back(std::move(result));
  }
  return std::move(stack.back());
}

}  // namespace syntax

// These throw SourceError.
syntax::Function parse(const Source& source);
syntax::Formula parse_expression(const Source& source);
/// Finds the mistakes that no inputs could mend.
void check(const Source& source, const syntax::Function& function);

}  // namespace pumice::tile
