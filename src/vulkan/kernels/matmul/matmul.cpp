#include "graph/expression.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/matmul/loader.h"
#include "vulkan/kernels/matmul/product.h"

namespace pumice::vulkan {
namespace {

using graph::Expression;
using graph::Port;
using graph::View;

/// The order of `store`'s dimensions in the memory that it writes.
Dims written_order(const Port& store) {
  const auto written = std::ranges::find_if(store.accesses, &graph::Access::writes);
  return written != store.accesses.end() ? written->view.memory_order() : Dims::range(0, store.shape.size());
}

/// The product saves each slice's sums, laid out as the result is. A reduction adds them and stores.
Dispatches write_split_product(const graph::Matmul::Ports& ports, const MatmulProblem& problem,
                               const MatmulChoice& choice, const Target& target) {
  const DType type = arithmetic_type(problem.type);
  Port store = ports.store;
  const Dims order = written_order(store);
  const Dims stacked = Dims{choice.slices} + store.shape.pick(order);
  const View partials =
      View::contiguous(std::make_shared<graph::Storage>(stacked.product() * size_of(type)), type, stacked);

  Dims unsorted{0};
  for (const int64_t dim : inverse_permutation(order)) unsorted.push_back(dim + 1);
  Dims axis_ranks = store.axis_ranks;
  ++axis_ranks[kBatch];
  Expression save(stacked.pick(unsorted), axis_ranks);
  save.write(partials.permute(unsorted), save.given(0, type));
  Dispatches dispatches{write_product(ports.a, ports.b, save.finish(), problem, choice, target.device)};

  const View slices_last = partials.permute(Dims::range(1, stacked.size()) + Dims{0});
  Expression load(slices_last.shape, {order.size(), 1});
  load.yield(load.read(slices_last));
  store.axis_ranks = {order.size()};
  store.permute(order);
  const graph::Reduce sum{{graph::Reducer::Sum}, false};
  for (Dispatch& dispatch : lower(sum, {load.finish(), store, nullptr}, target)) {
    dispatch.family = backend::kSplitSum;
    dispatch.work = stacked.product() * graph::kWorkPerElement;
    dispatches.push_back(std::move(dispatch));
  }
  return dispatches;
}

}  // namespace

Dispatches lower(const graph::Matmul& matmul, const graph::Matmul::Ports& ports, const Target& target) {
  MatmulProblem problem = describe_product(ports.a, ports.b, ports.store);
  problem.may_round = matmul.may_round && problem.type == DType::F32 && target.device.bfloat16_matrix;
  const MatmulChoice choice = choose_matmul(problem, target);
  if (choice.slices > 1) return write_split_product(ports, problem, choice, target);
  return {write_product(ports.a, ports.b, ports.store, problem, choice, target.device)};
}

}  // namespace pumice::vulkan
