#include "ops/products/matmul.h"
#include "tile/lowering.h"

namespace pumice::tile {
namespace {

bool moves_through(const Access& access, int64_t loop) {
  return std::ranges::any_of(access.subscripts,
                             [&](const Affine& subscript) { return subscript.weight(loop) != 0; });
}

/// One of the product's ports, whose dimensions are the loops of its three axes in turn.
ops::Axes axes_of(const Dims& sizes, const Dims& batch, const Dims& first, const Dims& second) {
  const Dims loops = batch + first + second;
  const int middle = batch.size() + first.size();
  return {sizes.pick(loops), Dims::range(0, batch.size()), Dims::range(batch.size(), middle),
          Dims::range(middle, loops.size())};
}

/// `loops`, in the order in which the larger operand holds them.
Dims in_memory_order(const Job& job, const Dims& loops) {
  const auto elements = [&](const Access& operand) { return job.place_of(operand).numel(); };
  const Access& larger = *std::ranges::max_element(job.contraction.pattern.operands, {}, elements);
  const graph::View view = locate(job.place_of(larger), larger.subscripts, job.contraction.loops.sizes);
  return loops.pick(view.permute(loops).memory_order());
}

}  // namespace

ProductLoops sort_loops(const Loops& loops, const Access& a, const Access& b) {
  ProductLoops sorted{.summed = Dims::range(loops.kept, loops.sizes.size())};
  for (int loop = 0; loop < loops.kept; ++loop) {
    const bool in_a = moves_through(a, loop);
    (in_a == moves_through(b, loop) ? sorted.both : in_a ? sorted.only_a : sorted.only_b).push_back(loop);
  }
  return sorted;
}

bool is_product(const Computation& computation, TensorId tensor) {
  const auto* const contraction = std::get_if<SolvedContraction>(&computation[tensor].definition);
  if (contraction == nullptr) return false;
  const auto& [stated, loops, pattern] = *contraction;
  const auto is_operand = [](const Term& term) { return term.kind == Term::Kind::Operand; };
  const bool multiplies_operands = stated.term.function == find_elementwise("mul") &&
                                   pattern.operands.size() == 2 &&
                                   std::ranges::all_of(stated.term.arguments, is_operand);
  if (stated.aggregation != Aggregation::Sum || !multiplies_operands || loops.kept == loops.sizes.size())
    return false;
  // These kernels skip a term by reading zero, and cannot tell whether an element had any.
  if (!pattern.constraints.empty() || (stated.fallback && skips_terms(computation, *contraction)))
    return false;

  // With a single row or column the tiles would be nearly empty. Only a depthwise convolution has a kernel
  // for that.
  const ProductLoops sorted = sort_loops(loops, pattern.operands[0], pattern.operands[1]);
  if (!sorted.only_a.empty() && !sorted.only_b.empty()) return true;
  return find_convolution(computation, tensor).has_value();
}

void lower_product(const Job& job) {
  if (const auto convolution = find_convolution(job.computation, job.output.tensor)) {
    return lower_convolution(job, *convolution);
  }
  const Loops& loops = job.contraction.loops;
  // The columns are those that lie side by side in the output.
  const std::vector<Access>& operands = job.contraction.pattern.operands;
  const bool swaps = sort_loops(loops, operands[0], operands[1]).only_a.contains(loops.kept - 1);
  const Access& a = operands[swaps ? 1 : 0];
  const Access& b = operands[swaps ? 0 : 1];
  const ProductLoops sorted = sort_loops(loops, a, b);
  const Dims& batch = sorted.both;
  const Dims& rows = sorted.only_a;
  const Dims& columns = sorted.only_b;
  const Dims depth = in_memory_order(job, sorted.summed);

  // A gradient may be narrower than the factors that it comes from.
  const DType a_type = job.place_of(a).dtype;
  const DType b_type = job.place_of(b).dtype;
  const DType out_type = job.place_of(job.output).dtype;
  const DType type = a_type == b_type ? a_type : arithmetic_type(std::max({a_type, b_type, out_type}));
  ops::contract(job.stream,
                {"tile_product", type, axes_of(loops.sizes, batch, rows, depth),
                 [&](graph::Expression& at) { return job.point(at, batch + rows + depth).read(a); },
                 axes_of(loops.sizes, batch, columns, depth),
                 [&](graph::Expression& at) { return job.point(at, batch + columns + depth).read(b); },
                 axes_of(loops.sizes, batch, rows, columns),
                 [&](graph::Expression& at, graph::Value sum) {
                   job.point(at, batch + rows + columns).write(job.output, sum);
                 }});
}

}  // namespace pumice::tile
