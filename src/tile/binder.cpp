#include <fmt/ranges.h>

#include <map>

#include "base/check.h"
#include "tile/calls.h"
#include "tile/fraction.h"

namespace pumice::tile {
namespace {

class Binder {
 public:
  explicit Binder(const Source& source) : source_(source) {}

  Computation bind(const syntax::Function& function, std::span<const TensorType> inputs) {
    if (inputs.size() != function.inputs.size()) {
      std::vector<std::string_view> names;
      for (const syntax::Input& input : function.inputs) names.push_back(input.name.text);
      source_.fail(function.location, "the function's inputs are ({}), but it was given {}",
                   fmt::join(names, ", "), inputs.size());
    }
    for (size_t number = 0; number < inputs.size(); ++number) bind(function.inputs[number], inputs[number]);
    for (const syntax::Statement& statement : function.statements) {
      std::visit([&](const auto& kind) { bind(kind); }, statement);
    }
    for (const syntax::Name& output : function.outputs) computation_.outputs.push_back(tensor_called(output));
    return std::move(computation_);
  }

 private:
  /// Gives the errors of `work` a place.
  template <class Work>
  auto at(Location location, Work work) const {
    try {
      return work();
    } catch (const InvalidArgument& error) {
      source_.fail(location, "{}", error.what());
    }
  }

  void bind(const syntax::Input& input, const TensorType& type) {
    const auto& [name, location] = input.name;
    source_.require(stored_type(type.dtype) == type.dtype, location, "{} is {}, and Tile has no such type",
                    name, name_of(type.dtype));
    const TensorId tensor = at(location, [&] { return computation_.add_given(type); });
    const int64_t integer = type.constant.value_or(0);
    source_.require(integer >= -kLargestInteger && integer <= kLargestInteger, location, "{} passes 2^53",
                    name);
    names_.emplace(name, type.constant ? Meaning(Scalar(integer)) : Meaning(tensor));
    if (!input.dimensions) return;
    source_.require(std::ssize(*input.dimensions) == type.shape.size(), location,
                    "{} has rank {} here, but was given shape {}", name, input.dimensions->size(),
                    to_string(type.shape));
    for (int dim = 0; dim < type.shape.size(); ++dim) {
      const syntax::Name& dimension = (*input.dimensions)[dim];
      const Meaning& size = names_.try_emplace(dimension.text, Scalar(type.shape[dim])).first->second;
      const std::string_view owner = first_owners_.try_emplace(dimension.text, name).first->second;
      source_.require(as_size(size) == type.shape[dim], dimension.location, "{} is {} in {}, but {} in {}",
                      dimension.text, as_size(size), owner, type.shape[dim], name);
    }
  }

  void bind(const syntax::Assignment& assignment) {
    names_.emplace(assignment.target.text, value_of(assignment.value));
  }

  void bind(const syntax::Contraction& written) {
    const syntax::Name& target = written.output.tensor;
    Contraction contraction{.aggregation = written.aggregation, .indices = written.indices.size()};
    TensorType type;
    for (const syntax::Formula& size : written.sizes) {
      const Meaning value = value_of(size);
      type.shape.push_back(at(size.location, [&] { return as_size(value); }));
    }
    bind_pattern(written, contraction);
    type.dtype = bind_term(written, contraction);
    if (written.fallback) contraction.fallback = bind_fallback(*written.fallback, type);
    try {
      names_.emplace(target.text, computation_.add(type, std::move(contraction)));
    } catch (const UnboundedIndex& error) {
      const syntax::Name& index = written.indices[error.index];
      source_.fail(index.location, "the index {0} is unbounded: add a constraint, such as {0} < 2",
                   index.text);
    } catch (const InvalidArgument& error) {
      source_.fail(target.location, "{}", error.what());
    }
  }

  void bind_pattern(const syntax::Contraction& written, Contraction& contraction) {
    Pattern& pattern = contraction.pattern;
    const auto subscripts_of = [&](const syntax::Reference& reference) {
      std::vector<Affine> subscripts;
      for (const syntax::Formula& subscript : reference.subscripts) {
        auto [numerator, denominator] = fraction_of(subscript, written.indices);
        // A fraction names an element only where it is whole, which is where it equals one more index.
        subscripts.push_back(denominator == 1 ? numerator : Affine::variable(contraction.indices++));
        if (denominator != 1)
          pattern.constraints.push_back({numerator.add(subscripts.back(), -denominator), 1});
      }
      return subscripts;
    };
    pattern.output = subscripts_of(written.output);
    for (const syntax::Reference& operand : written.operands) {
      const TensorId tensor = tensor_called(operand.tensor);
      const Dims shape = computation_.type_of(tensor).shape;
      source_.require(std::ssize(operand.subscripts) == shape.size(), operand.tensor.location,
                      "{} has shape {}, but is subscripted as rank {}", operand.tensor.text, to_string(shape),
                      operand.subscripts.size());
      pattern.operands.push_back({tensor, subscripts_of(operand)});
    }
    for (const syntax::Constraint& constraint : written.constraints) {
      const Fraction value = fraction_of(constraint.polynomial, written.indices);
      const Meaning limit = value_of(constraint.limit);
      pattern.constraints.push_back({value.numerator, at(constraint.limit.location, [&] {
                                       return checked_product(as_integer(limit, "a limit"),
                                                              value.denominator);
                                     })});
    }
  }

  /// Returns the output's dtype.
  DType bind_term(const syntax::Contraction& written, Contraction& contraction) const {
    const std::vector<Access>& operands = contraction.pattern.operands;
    DType dtype = computation_[operands.back().tensor].type.dtype;
    if (const Elementwise combination = find_elementwise(written.combination)) {
      contraction.term = Term::apply(combination, {Term::read(0), Term::read(1)});
      const Meaning pair[] = {operands[0].tensor, operands[1].tensor};
      if (operands.size() == 2) dtype = result_type(computation_, combination, pair);
    }
    if (operands.size() == 3) {
      contraction.term =
          Term::apply(find_elementwise("cond"), {contraction.term, Term::read(2), Term::constant(0, dtype)});
    }
    const bool grows = written.aggregation == Aggregation::Sum ||
                       (written.aggregation == Aggregation::Product && dtype != DType::Bool);
    return grows ? std::max(dtype, DType::I32) : dtype;
  }

  TensorId bind_fallback(const syntax::Name& name, TensorType& type) {
    const Meaning& meaning = names_.at(name.text);
    const Dims shape = computation_.type_of(tensor_called(name)).shape;
    return at(name.location, [&] {
      require(broadcast(shape, type.shape) == type.shape, "the default has shape {}, but the output has {}",
              to_string(shape), to_string(type.shape));
      // Both supply elements, as the branches of a condition do.
      const Meaning both[] = {computation_.add_filled(type, 0), meaning};
      type.dtype = result_type(computation_, find_elementwise("max"), both);
      const auto* const constant = std::get_if<Scalar>(&meaning);
      return constant != nullptr ? computation_.add_filled(type, *constant)
                                 : computation_.converted(std::get<TensorId>(meaning), type);
    });
  }

  TensorId tensor_called(const syntax::Name& name) { return as_tensor(computation_, names_.at(name.text)); }

  Meaning value_of(const syntax::Formula& expression) {
    return syntax::evaluate<Meaning>(expression, [&](const syntax::Item& item,
                                                     std::span<const Meaning> arguments) {
      if (item.kind == syntax::Item::Kind::Number) return Meaning(item.number);
      if (item.kind == syntax::Item::Kind::Name) return names_.at(item.name.text);
      return at(item.name.location, [&] { return apply_function(computation_, item.name.text, arguments); });
    });
  }

  Fraction fraction_of(const syntax::Formula& polynomial, const std::vector<syntax::Name>& indices) const {
    using Kind = syntax::Item::Kind;
    return syntax::evaluate<Fraction>(polynomial, [&](const syntax::Item& item,
                                                      std::span<const Fraction> operands) {
      const std::string& text = item.name.text;
      return at(item.name.location, [&]() -> Fraction {
        if (item.kind == Kind::Call) return Fraction::apply(text, operands);
        if (item.kind == Kind::Index) {
          return {Affine::variable(std::ranges::find(indices, text, &syntax::Name::text) - indices.begin())};
        }
        const Meaning constant = item.kind == Kind::Name ? names_.at(text) : item.number;
        return {{.offset = as_integer(constant, "a name in a subscript")}};
      });
    });
  }

  const Source& source_;
  Computation computation_;
  std::map<std::string_view, Meaning> names_;
  /// The input that first names each dimension.
  std::map<std::string_view, std::string_view> first_owners_;
};

}  // namespace

Computation bind(const Source& source, const syntax::Function& function, std::span<const TensorType> inputs) {
  return Binder(source).bind(function, inputs);
}

}  // namespace pumice::tile
