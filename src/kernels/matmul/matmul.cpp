#include "graph/expression.h"
#include "kernels/common/glsl_types.h"
#include "kernels/common/port_code.h"
#include "kernels/families.h"
#include "kernels/matmul/choice.h"

namespace pumice::kernels {
namespace {

using graph::Expression;
using graph::Port;
using graph::View;

// The axes of the operands, then those of the result.
constexpr int kBatch = 0;
constexpr int kRow = 1;
constexpr int kDepth = 2;
constexpr int kColumn = 2;

void write_operand(KernelWriter& out, const std::string& name, const Port& operand) {
  const int along = Indexing(operand).faster_axis(kRow, kDepth);
  write_port(out, name, operand, {.vector_axis = along});
  out.define(name + "_ALONG_K", along == kDepth);
}

void write_loader(KernelWriter& out, const std::string& name, const Port& operand, int64_t rows) {
  write_operand(out, name, operand);
  out.define(name + "_TILE", rows);
  out.include("matmul/loader.glsl", name);
}

Dispatch write_product(const Port& a, const Port& b, const Port& c, const MatmulProblem& problem,
                       const MatmulChoice& choice) {
  const MatmulTile& tile = *choice.tile;
  const int64_t tiles_m = ceil_div(problem.m, tile.m);
  const int64_t tiles_n = ceil_div(problem.n, tile.n);

  KernelWriter out("matmul");
  out.define("THREADS", tile.threads());
  out.define("TILE_M", tile.m);
  out.define("TILE_N", tile.n);
  out.define("TILE_K", tile.k);
  out.define("THREAD_M", tile.thread_m);
  out.define("THREAD_N", tile.thread_n);
  out.define("T4", glsl_vector(problem.type));
  out.define("MULTIPLY_ADD(a, b, c)", is_float(problem.type) ? "fma(a, b, c)" : "(a * b + c)");
  out.uint_argument("batches", problem.batches);
  out.uint_argument("m", problem.m);
  out.uint_argument("n", problem.n);
  out.uint_argument("k", problem.k);
  out.uint_argument("tiles_m", tiles_m);
  out.uint_argument("tiles_n", tiles_n);
  out.uint_argument("slice_length", choice.slice_length);
  out.include("matmul/tile.glsl");

  if (tile.is_staged()) {
    out.define("STAGED_K", kStagedDepth);
    out.define("WHOLE_STEPS", problem.k % tile.k == 0);
    write_loader(out, "a", a, tile.m);
    write_loader(out, "b", b, tile.n);
    const int along = Indexing(c).faster_axis(kRow, kColumn);
    write_port(out, "c", c, {{problem.type}, along});
    out.define("c_ALONG_M", along == kRow ? "true" : "false");
    out.include("matmul/staged.glsl");
  } else {
    write_operand(out, "a", a);
    write_port(out, "b", b);
    write_port(out, "c", c, {{problem.type}});
    out.include("matmul/direct.glsl");
  }
  return out.finish(tiles_m * tiles_n * problem.batches * choice.slices);
}

/// The order of `store`'s dimensions in the memory that it writes.
Dims written_order(const Port& store) {
  const auto written = std::ranges::find_if(store.accesses, &graph::Access::writes);
  return written != store.accesses.end() ? written->view.memory_order() : Dims::range(0, store.shape.size());
}

/// The product saves each slice's sums, laid out as the result is. A reduction adds them and stores.
Dispatches write_split_product(Ports ports, const MatmulProblem& problem, const MatmulChoice& choice,
                               const Target& target) {
  Port store = ports[2];
  const Dims order = written_order(store);
  const Dims stacked = Dims{choice.slices} + store.shape.pick(order);
  const View partials = View::contiguous(
      std::make_shared<graph::Storage>(stacked.product() * size_of(problem.type)), problem.type, stacked);

  Dims unsorted{0};
  for (const int64_t dim : inverse_permutation(order)) unsorted.push_back(dim + 1);
  Dims axis_ranks = store.axis_ranks;
  ++axis_ranks[kBatch];
  Expression save(stacked.pick(unsorted), axis_ranks);
  save.write(partials.permute(unsorted), save.given(0, problem.type));
  Dispatches dispatches{write_product(ports[0], ports[1], save.finish(), problem, choice)};

  const View slices_last = partials.permute(Dims::range(1, stacked.size()) + Dims{0});
  Expression load(slices_last.shape, {order.size(), 1});
  load.yield(load.read(slices_last));
  store.axis_ranks = {order.size()};
  store.permute(order);
  const graph::Reduce sum{{graph::Reducer::Sum}, false};
  for (Dispatch& dispatch : lower(sum, std::array{load.finish(), store}, target)) {
    dispatches.push_back(std::move(dispatch));
  }
  return dispatches;
}

}  // namespace

Dispatches lower(const graph::Matmul& /*matmul*/, Ports ports, const Target& target) {
  const MatmulProblem problem{ports[2].axis_size(kBatch), ports[2].axis_size(kRow),
                              ports[2].axis_size(kColumn), ports[0].axis_size(kDepth),
                              yield_types(ports[0]).front()};
  const MatmulChoice choice = choose_matmul(problem, target);
  if (choice.slices > 1) return write_split_product(ports, problem, choice, target);
  return {write_product(ports[0], ports[1], ports[2], problem, choice)};
}

}  // namespace pumice::kernels
