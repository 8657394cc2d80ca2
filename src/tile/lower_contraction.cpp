#include <cmath>

#include "ops/reductions/reduction.h"
#include "ops/windows/sliding.h"
#include "tile/lowering.h"

namespace pumice::tile {
namespace {

using graph::Expression;
using graph::Reducer;
using graph::Value;
using graph::View;

constexpr std::string_view kNodeName = "tile";

Reducer reducer_for(Aggregation aggregation) {
  // An assignment has at most one term, which a sum leaves as it is.
  constexpr Reducer kReducers[] = {Reducer::Sum, Reducer::Product, Reducer::Max, Reducer::Min, Reducer::Sum};
  return kReducers[static_cast<size_t>(aggregation)];
}

Scalar identity_of(Reducer reducer, DType type) {
  if (reducer == Reducer::Sum) return 0;
  if (reducer == Reducer::Product) return 1;
  const bool lowest = reducer == Reducer::Max;
  if (is_float(type)) return lowest ? -INFINITY : INFINITY;
  if (type == DType::I32) return lowest ? INT32_MIN : INT32_MAX;
  return lowest ? INT64_MIN : INT64_MAX;
}

bool writes_every_element(const SolvedContraction& contraction, const Dims& shape) {
  const Loops& loops = contraction.loops;
  return !loops.is_empty && loops.sizes.slice(0, loops.kept).product() == shape.product() &&
         guards_among(limits_of(contraction.pattern.output, shape), loops.sizes).empty();
}

struct Visit {
  Value term;
  /// Nothing if every point does.
  std::optional<Value> counts;
};

Visit visit(const SolvedContraction& contraction, Point point) {
  std::optional<Value> counts = point.meets(contraction.pattern.constraints);
  std::vector<Value> operands;
  for (const Access& operand : contraction.pattern.operands) {
    const std::optional<Value> inside = point.is_inside(operand);
    if (inside) counts = ops::also(counts, *inside);
    operands.push_back(point.read(operand, inside));
  }
  return {point.evaluate(contraction.stated.term, operands), counts};
}

/// Writes `value` where the element has a term, and otherwise its default.
void store(const Job& job, Point point, Value value, const std::optional<Value>& has_term) {
  const std::optional<TensorId> fallback = job.contraction.stated.fallback;
  if (has_term)
    value = where(*has_term, value, fallback ? point.read({*fallback, job.output.subscripts}) : Value(0));
  point.write(job.output, value);
}

/// A view that orders the loops by how far each moves in memory, in whichever tensor it moves most.
View memory_pattern(const Job& job) {
  const Dims& sizes = job.contraction.loops.sizes;
  Expression probe(sizes);
  visit(job.contraction, job.point(probe, Dims::range(0, sizes.size())));
  View pattern = locate(job.place_of(job.output), job.output.subscripts, sizes);
  for (const graph::Access& access : probe.finish().accesses) {
    for (int loop = 0; loop < sizes.size() && access.view.storage; ++loop) {
      pattern.strides[loop] = std::max(std::abs(pattern.strides[loop]), std::abs(access.view.strides[loop]));
    }
  }
  return pattern;
}

void lower_map(const Job& job) {
  const Dims& sizes = job.contraction.loops.sizes;
  const Dims all = Dims::range(0, sizes.size());
  const View& out = job.place_of(job.output);
  ops::for_each(job.stream, kNodeName, locate(out, job.output.subscripts, sizes), [&](Expression& at) {
    const auto [term, counts] = visit(job.contraction, job.point(at, all));
    store(job, job.point(at, all), term.to(out.dtype), counts);
  });
}

void lower_reduction(const Job& job) {
  const Loops& loops = job.contraction.loops;
  const Dims all = Dims::range(0, loops.sizes.size());
  const Dims aggregated = all.from(loops.kept);
  const DType type = arithmetic_type(job.place_of(job.output).dtype);
  const Reducer reducer = reducer_for(job.contraction.stated.aggregation);
  // Unless a sum of no terms is the answer, a second reducer notes whether there was any.
  const bool tracks_terms = skips_terms(job.computation, job.contraction) &&
                            (reducer != Reducer::Sum || job.contraction.stated.fallback);

  const auto load = [&](Expression& at) {
    const auto [term, counts] = visit(job.contraction, job.point(at, all));
    at.yield(counts ? where(*counts, term.to(type), at.constant(identity_of(reducer, type), type))
                    : term.to(type));
    if (counts && tracks_terms) at.yield(*counts);
  };
  const auto finish = [&](Expression& at) {
    store(job, {at, job.computation, job.places, ops::reduced_shape(loops.sizes, aggregated), all},
          at.given(0, type), tracks_terms ? std::optional(at.given(1, DType::I32)) : std::nullopt);
  };
  ops::reduce(job.stream, {kNodeName,
                           memory_pattern(job),
                           aggregated,
                           {reducer, tracks_terms ? Reducer::Max : Reducer::None},
                           load,
                           finish});
}

}  // namespace

bool skips_terms(const Computation& computation, const SolvedContraction& contraction) {
  const auto overhangs = [&](const Access& operand) {
    return !guards_among(limits_of(operand.subscripts, computation[operand.tensor].type.shape),
                         contraction.loops.sizes)
                .empty();
  };
  return !contraction.pattern.constraints.empty() ||
         std::ranges::any_of(contraction.pattern.operands, overhangs);
}

bool is_pointwise(const Computation& computation, TensorId tensor) {
  const auto* const contraction = std::get_if<SolvedContraction>(&computation[tensor].definition);
  if (contraction == nullptr || contraction->loops.is_empty || skips_terms(computation, *contraction))
    return false;
  const Dims& shape = computation[tensor].type.shape;
  const Dims& sizes = contraction->loops.sizes;
  int loop = 0;
  for (int dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] == 1) continue;
    if (loop == sizes.size() || sizes[loop] != shape[dim]) return false;
    if (contraction->pattern.output[dim] != Affine::variable(loop++)) return false;
  }
  return loop == sizes.size();
}

void lower_contraction(const Job& job) {
  const Loops& loops = job.contraction.loops;
  const View& out = job.place_of(job.output);
  if (!writes_every_element(job.contraction, out.shape) && out.numel() > 0) {
    const std::optional<TensorId> fallback = job.contraction.stated.fallback;
    fallback ? ops::copy(job.stream, out, job.place_of({*fallback})) : ops::fill(job.stream, out, 0);
  }
  if (loops.is_empty) return;
  if (is_product(job.computation, job.output.tensor)) return lower_product(job);
  loops.kept == loops.sizes.size() ? lower_map(job) : lower_reduction(job);
}

}  // namespace pumice::tile
