#include <map>

#include "tile/builtins.h"
#include "tile/syntax.h"

namespace pumice::tile {
namespace {

class Checker {
 public:
  explicit Checker(const Source& source) : source_(source) {}

  void check(const syntax::Function& function) {
    for (const syntax::Input& input : function.inputs) check(input);
    for (const syntax::Statement& statement : function.statements) {
      std::visit([&](const auto& kind) { check(kind); }, statement);
    }
    for (const syntax::Name& output : function.outputs) {
      count_operation(output.location);
      source_.require(names_.contains(output.text), output.location, "the output {} is never assigned",
                      output.text);
    }
  }

 private:
  struct Definition {
    Location location;
    bool is_dimension = false;
    /// If the source alone decides it.
    std::optional<size_t> rank;
  };

  void check(const syntax::Input& input) {
    if (!input.dimensions) return define(input.name, std::nullopt);
    define(input.name, input.dimensions->size());
    for (const syntax::Name& dimension : *input.dimensions) {
      const auto found = names_.find(dimension.text);
      if (found == names_.end() || !found->second.is_dimension) define(dimension, 0, /*is_dimension=*/true);
    }
  }

  void check(const syntax::Assignment& assignment) {
    check_expression(assignment.value);
    define(assignment.target, std::nullopt);
  }

  void check(const syntax::Contraction& contraction) {
    const auto& [target, subscripts] = contraction.output;
    source_.require(subscripts.size() == contraction.sizes.size(), target.location,
                    "{} needs a size for each subscript, but has {} for {}", target.text,
                    contraction.sizes.size(), subscripts.size());
    source_.require(contraction.constraints.size() <= kMostConstraints, target.location,
                    "a contraction may have at most {} constraints", kMostConstraints);
    for (const syntax::Formula& subscript : subscripts) check_polynomial(subscript);
    for (const syntax::Formula& size : contraction.sizes) check_expression(size);
    for (const syntax::Reference& operand : contraction.operands) check(operand);
    for (const syntax::Constraint& constraint : contraction.constraints) {
      check_polynomial(constraint.polynomial);
      check_expression(constraint.limit);
    }
    if (contraction.fallback) look_up(*contraction.fallback);
    define(target, subscripts.size());
  }

  void check(const syntax::Reference& reference) {
    const auto& [tensor, subscripts] = reference;
    const size_t rank = look_up(tensor).rank.value_or(subscripts.size());
    check_rank(tensor, subscripts.size());
    source_.require(rank == subscripts.size(), tensor.location,
                    "{} has rank {}, but is subscripted as rank {}", tensor.text, rank, subscripts.size());
    for (const syntax::Formula& subscript : subscripts) check_polynomial(subscript);
  }

  void check_expression(const syntax::Formula& expression) {
    for (const syntax::Item& item : expression.items) {
      if (item.kind == syntax::Item::Kind::Name) look_up(item.name);
      if (item.kind == syntax::Item::Kind::Call) check_call(item.name, item.arguments);
    }
  }

  void check_call(const syntax::Name& function, size_t arguments) {
    count_operation(function.location);
    const Elementwise elementwise = find_elementwise(function.text);
    const SpecialRow* const special = find_special(function.text);
    if (elementwise == nullptr && special == nullptr)
      source_.fail(function.location, "unknown function {}", function.text);
    const size_t arity = elementwise != nullptr ? elementwise->arity() : special->arity;
    const bool is_open = special != nullptr && special->is_open;
    source_.require(is_open ? arguments >= arity : arguments == arity, function.location,
                    "{} takes {}{} argument{}, but got {}", function.text, is_open ? "at least " : "", arity,
                    arity == 1 ? "" : "s", arguments);
    check_rank(function, arguments - 1);
  }

  void check_polynomial(const syntax::Formula& polynomial) {
    // Each part's result is whether it holds an index.
    syntax::evaluate<int>(polynomial, [&](const syntax::Item& item, std::span<const int> varies) -> int {
      const auto& [text, location] = item.name;
      if (item.kind == syntax::Item::Kind::Name) look_up(item.name);
      if (item.kind != syntax::Item::Kind::Call) return item.kind == syntax::Item::Kind::Index;
      source_.require(text != "mul" || !varies[0] || !varies[1], location,
                      "an index cannot multiply another");
      source_.require(text != "div" || !varies[1], location, "an index cannot be a divisor");
      return varies.front() || varies.back();
    });
  }

  void check_rank(const syntax::Name& name, size_t rank) const {
    source_.require(rank <= kHighestRank, name.location, "this has rank {}, and the limit is {}", rank,
                    kHighestRank);
  }

  void count_operation(Location location) {
    source_.require(++operations_ <= kMostOperations, location,
                    "a function may have at most {} names and operations", kMostOperations);
  }

  const Definition& look_up(const syntax::Name& name) const {
    const auto found = names_.find(name.text);
    source_.require(found != names_.end(), name.location,
                    "unknown name {}: it is not an input or a dimension, and no earlier statement assigns it",
                    name.text);
    return found->second;
  }

  void define(const syntax::Name& name, std::optional<size_t> rank, bool is_dimension = false) {
    count_operation(name.location);
    check_rank(name, rank.value_or(0));
    const auto [entry, is_new] = names_.try_emplace(name.text, Definition{name.location, is_dimension, rank});
    if (is_new) return;
    source_.fail(name.location, "{} is assigned twice: it is already {} on line {}", name.text,
                 entry->second.is_dimension ? "a dimension" : "defined",
                 source_.line_of(entry->second.location));
  }

  const Source& source_;
  std::map<std::string_view, Definition> names_;
  size_t operations_ = 0;
};

}  // namespace

void check(const Source& source, const syntax::Function& function) { Checker(source).check(function); }

}  // namespace pumice::tile
