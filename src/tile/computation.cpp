#include "tile/computation.h"

#include "base/check.h"

namespace pumice::tile {
namespace {

constexpr int kMostElementsBits = 40;

void require_holdable(const Dims& shape) {
  double elements = 1;
  for (const int64_t size : shape) elements *= static_cast<double>(std::max<int64_t>(size, 1));
  if (elements > static_cast<double>(int64_t{1} << kMostElementsBits)) {
    fail("a tensor of shape {} has more than 2^{} elements", to_string(shape), kMostElementsBits);
  }
}

/// Subscripts for a tensor of shape `own` that broadcasts to `rank` dimensions, which are the indices.
std::vector<Affine> broadcast_subscripts(const Dims& own, int rank) {
  std::vector<Affine> subscripts;
  for (int dim = 0; dim < own.size(); ++dim) {
    subscripts.push_back(own[dim] == 1 ? Affine{} : Affine::variable(rank - own.size() + dim));
  }
  return subscripts;
}

Pattern in_terms_of(const Loops& loops, Pattern pattern) {
  const auto rewrite = [&](Affine& form) { form = form.substitute(loops.indices); };
  std::ranges::for_each(pattern.output, rewrite);
  for (Access& operand : pattern.operands) std::ranges::for_each(operand.subscripts, rewrite);
  for (Constraint& constraint : pattern.constraints) rewrite(constraint.value);
  pattern.constraints = guards_among(std::move(pattern.constraints), loops.sizes);
  return pattern;
}

/// All that a point must meet, with the output's subscripts first.
std::vector<Constraint> all_constraints(const Computation& computation, const Pattern& pattern,
                                        const Dims& shape) {
  std::vector<Constraint> all = limits_of(pattern.output, shape);
  for (const auto& [tensor, subscripts] : pattern.operands) {
    std::ranges::move(limits_of(subscripts, computation[tensor].type.shape), std::back_inserter(all));
  }
  all.insert(all.end(), pattern.constraints.begin(), pattern.constraints.end());
  return all;
}

}  // namespace

std::vector<Constraint> limits_of(std::span<const Affine> subscripts, const Dims& shape) {
  std::vector<Constraint> limits;
  for (int dim = 0; dim < shape.size(); ++dim) limits.push_back({subscripts[dim], shape[dim]});
  return limits;
}

std::vector<Constraint> guards_among(std::vector<Constraint> constraints, const Dims& sizes) {
  const std::vector<Range> box = box_of(sizes);
  std::erase_if(constraints, [&](const Constraint& constraint) { return constraint.holds_throughout(box); });
  return constraints;
}

std::vector<TensorId> Tensor::operands() const {
  if (const auto* routine = std::get_if<Routine>(&definition)) return routine->operands;
  std::vector<TensorId> operands;
  if (const auto* contraction = std::get_if<SolvedContraction>(&definition)) {
    for (const Access& operand : contraction->pattern.operands) operands.push_back(operand.tensor);
    if (contraction->stated.fallback) operands.push_back(*contraction->stated.fallback);
  }
  return operands;
}

TensorId Computation::append(Tensor tensor) {
  require_holdable(tensor.type.shape);
  tensors_.push_back(std::move(tensor));
  return tensors_.size() - 1;
}

TensorId Computation::add(const TensorType& type, Contraction contraction) {
  require_holdable(type.shape);
  Loops loops =
      solve(contraction.indices, all_constraints(*this, contraction.pattern, type.shape), type.shape.size());
  if (loops.is_empty) return append({type, SolvedContraction{std::move(contraction), std::move(loops), {}}});

  Pattern pattern = in_terms_of(loops, contraction.pattern);
  const std::vector<Constraint> guards =
      guards_among(all_constraints(*this, pattern, type.shape), loops.sizes);
  const bool may_repeat = contraction.aggregation == Aggregation::Assign && loops.kept < loops.sizes.size();
  require(!may_repeat || !may_collide(loops, guards),
          "'=' could assign an element twice here. Constrain the indices, or aggregate with + * > or <");
  return append({type, SolvedContraction{std::move(contraction), std::move(loops), std::move(pattern)}});
}

TensorId Computation::add_elementwise(const TensorType& type, Term term, std::span<const TensorId> operands) {
  const int rank = type.shape.size();
  Contraction contraction{.term = std::move(term), .indices = static_cast<size_t>(rank)};
  for (int dim = 0; dim < rank; ++dim) contraction.pattern.output.push_back(Affine::variable(dim));
  for (const TensorId operand : operands) {
    contraction.pattern.operands.push_back({operand, broadcast_subscripts(type_of(operand).shape, rank)});
  }
  return add(type, std::move(contraction));
}

TensorId Computation::add_filled(const TensorType& type, Scalar value) {
  return add_elementwise(type, Term::constant(value, type.dtype), {});
}

TensorId Computation::converted(TensorId tensor, const TensorType& type) {
  const TensorType own = type_of(tensor);
  if (own.dtype == type.dtype && own.shape == type.shape) return tensor;
  return add_elementwise(type, Term::read(0), {&tensor, 1});
}

}  // namespace pumice::tile
