#include <map>

#include "base/check.h"
#include "tile/computation.h"

namespace pumice::tile {
namespace {

/// A rule's Tile, as a term with these in place of its names.
Term instantiate(std::string_view rule, const std::map<std::string_view, Term>& names) {
  return syntax::evaluate<Term>(
      parse_expression(Source(rule)), [&](const syntax::Item& item, auto arguments) {
        if (item.kind == syntax::Item::Kind::Number) {
          return item.number.is_float() ? Term{.kind = Term::Kind::Literal, .value = item.number}
                                        : Term::constant(item.number, DType::I32);
        }
        if (item.kind == syntax::Item::Kind::Name) return names.at(item.name.text);
        const Elementwise offered = find_elementwise(item.name.text);
        return Term::apply(offered != nullptr ? offered : &ops::function(item.name.text),
                           {arguments.begin(), arguments.end()});
      });
}

struct Share {
  size_t operand;
  Term gradient;
};

/// The chain rule. `value` is `term`, or a cheaper way to get it.
void share_out(const Term& term, const Term& value, const Term& gradient, std::vector<Share>& shares) {
  if (term.kind == Term::Kind::Operand) shares.push_back({term.operand, gradient});
  if (term.kind != Term::Kind::Apply) return;
  constexpr std::string_view kNames[] = {"A", "B", "C", "D"};
  std::map<std::string_view, Term> names{{"Y", value}, {"G", gradient}};
  for (size_t number = 0; number < term.arguments.size(); ++number)
    names[kNames[number]] = term.arguments[number];
  for (size_t number = 0; number < term.arguments.size(); ++number) {
    const std::string_view rule = term.function->gradients[number];
    if (!rule.empty())
      share_out(term.arguments[number], term.arguments[number], instantiate(rule, names), shares);
  }
}

/// Numbers the operands of `term` in the order that it reads them, which `order` then holds.
void renumber(Term& term, std::vector<size_t>& order) {
  for (Term& argument : term.arguments) renumber(argument, order);
  if (term.kind != Term::Kind::Operand) return;
  if (std::ranges::count(order, term.operand) == 0) order.push_back(term.operand);
  term.operand = std::ranges::find(order, term.operand) - order.begin();
}

/// Works back from the outputs, adding each tensor's share to the gradients of its operands.
class Differentiator {
 public:
  explicit Differentiator(const Computation& forward)
      : forward_(forward), computation_(forward), sums_(forward.size()) {}

  Differentiated run(const std::vector<bool>& is_seeded) {
    Differentiated result;
    for (size_t number = 0; number < forward_.outputs.size(); ++number) {
      const TensorId output = forward_.outputs[number];
      auto& seed = result.seeds.emplace_back();
      if (is_seeded[number]) accumulate(output, seed.emplace(computation_.add_given(forward_[output].type)));
    }
    for (TensorId tensor = forward_.size(); tensor-- > 0;) {
      const std::optional<TensorId> gradient = sums_[tensor];
      if (gradient)
        std::visit([&](const auto& kind) { pass_back(kind, tensor, *gradient); },
                   forward_[tensor].definition);
    }
    for (TensorId input = 0; input < forward_.size(); ++input) {
      if (!std::holds_alternative<Given>(forward_[input].definition)) break;
      const std::optional<TensorId> sum = sums_[input];
      result.gradients.push_back(sum ? *sum : computation_.add_filled(forward_[input].type, 0));
    }
    result.computation = std::move(computation_);
    return result;
  }

 private:
  bool takes_gradient(TensorId tensor) const { return is_float(forward_[tensor].type.dtype); }

  void accumulate(TensorId tensor, TensorId share) {
    if (!takes_gradient(tensor)) return;
    std::optional<TensorId>& sum = sums_[tensor];
    const Term both = Term::apply(find_elementwise("add"), {Term::read(0), Term::read(1)});
    sum = sum ? computation_.add_elementwise(forward_[tensor].type, both, std::array{*sum, share}) : share;
  }

  void pass_back(const Given& /*given*/, TensorId /*tensor*/, TensorId /*gradient*/) {}

  void pass_back(const Routine& routine, TensorId tensor, TensorId gradient) {
    using Kind = Routine::Kind;
    const auto through = [&](Kind kind, std::vector<TensorId> operands) {
      const TensorId subject = routine.operands.front();
      accumulate(subject, computation_.add(forward_[subject].type, Routine{kind, std::move(operands)}));
    };
    switch (routine.kind) {
      case Kind::Reshape: return through(Kind::Reshape, {gradient});
      case Kind::Gather: return through(Kind::Scatter, {gradient, routine.operands[1]});
      case Kind::Scatter: return through(Kind::Gather, {gradient, routine.operands[1]});
      case Kind::Softmax: return through(Kind::SoftmaxGradient, {gradient, tensor});
      case Kind::LogSoftmax: return through(Kind::LogSoftmaxGradient, {gradient, tensor});
      default: invariant(false, "only a forward routine on floats gets a gradient");
    }
  }

  /// An operand's gradient is a sum over the same points, with the operand's subscripts as its output.
  void pass_back(const SolvedContraction& solved, TensorId tensor, TensorId gradient) {
    const Contraction& stated = solved.stated;
    const TensorType& type = forward_[tensor].type;
    Contraction widened = stated;
    // Makes a tensor of the output's shape one more operand.
    const auto beside_output = [&](TensorId other) {
      widened.pattern.operands.push_back({other, stated.pattern.output});
      return Term::read(widened.pattern.operands.size() - 1);
    };
    const auto aggregate = [&](Aggregation aggregation, DType dtype, std::string_view rule) {
      return add_like(stated, {dtype, type.shape}, aggregation, instantiate(rule, {{"T", stated.term}}));
    };

    const Term output = beside_output(tensor);
    Term of_term = beside_output(gradient);
    if (stated.aggregation == Aggregation::Max || stated.aggregation == Aggregation::Min) {
      of_term = instantiate("T == Y | T != T ? G : 0",
                            {{"T", Term::cast(stated.term, type.dtype)}, {"Y", output}, {"G", of_term}});
    } else if (stated.aggregation == Aggregation::Product) {
      // The product of the other terms, without a division by zero.
      const Term zeros = beside_output(aggregate(Aggregation::Sum, DType::I32, "T == 0"));
      const Term rest =
          beside_output(aggregate(Aggregation::Product, arithmetic_type(type.dtype), "T == 0 ? 1 : T"));
      of_term = instantiate("Zeros != (T == 0) ? 0 : G * (T == 0 ? Rest : Rest / T)",
                            {{"T", stated.term}, {"Zeros", zeros}, {"Rest", rest}, {"G", of_term}});
    }

    std::vector<Share> shares;
    share_out(stated.term, stated.aggregation == Aggregation::Assign ? output : stated.term, of_term, shares);
    for (Share& share : shares) {
      const Access& operand = stated.pattern.operands[share.operand];
      if (!takes_gradient(operand.tensor)) continue;
      widened.pattern.output = operand.subscripts;
      accumulate(operand.tensor, add_like(widened, forward_[operand.tensor].type, Aggregation::Sum,
                                          std::move(share.gradient)));
    }
    if (stated.fallback) {
      const std::array operands{aggregate(Aggregation::Max, DType::Bool, "1"), gradient};
      const Term unless_written =
          instantiate("Written ? 0 : G", {{"Written", Term::read(0)}, {"G", Term::read(1)}});
      accumulate(*stated.fallback, computation_.add_elementwise(type, unless_written, operands));
    }
  }

  /// A contraction over the points of `model`. An operand that `term` does not read only limits them, and so
  /// need not be computed.
  TensorId add_like(const Contraction& model, const TensorType& type, Aggregation aggregation, Term term) {
    std::vector<size_t> order;
    renumber(term, order);
    Pattern pattern{.output = model.pattern.output, .constraints = model.pattern.constraints};
    const std::vector<Access>& operands = model.pattern.operands;
    for (const size_t number : order) pattern.operands.push_back(operands[number]);
    for (const auto& [tensor, subscripts] : operands) {
      const auto is_implied = [&](std::span<const Affine> others, const Dims& shape) {
        return std::ranges::equal(others, subscripts) && shape == computation_[tensor].type.shape;
      };
      const auto implies = [&](const Access& read) {
        return is_implied(read.subscripts, computation_[read.tensor].type.shape);
      };
      if (is_implied(pattern.output, type.shape) || std::ranges::any_of(pattern.operands, implies)) continue;
      std::ranges::move(limits_of(subscripts, computation_[tensor].type.shape),
                        std::back_inserter(pattern.constraints));
    }
    return computation_.add(type,
                            Contraction{aggregation, std::move(term), model.indices, std::move(pattern)});
  }

  const Computation& forward_;
  Computation computation_;
  /// The gradient so far of each forward tensor.
  std::vector<std::optional<TensorId>> sums_;
};

}  // namespace

Differentiated differentiate(const Computation& forward, const std::vector<bool>& is_seeded) {
  return Differentiator(forward).run(is_seeded);
}

}  // namespace pumice::tile
