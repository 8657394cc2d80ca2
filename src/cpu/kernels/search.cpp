// A block of rows is bisected together, each lane at a column of its own.

#include <bit>

#include "base/check.h"
#include "base/scalar.h"
#include "cpu/kernels/kernels.h"
#include "cpu/ports/port_code.h"
#include "cpu/workers.h"

namespace pumice::cpu {
namespace {

using graph::Instruction;
using graph::kNoValue;
using graph::Op;
using graph::ValueId;

constexpr int64_t kBlockRows = 1024;

/// `test`, as a port of rows alone, which is given the column.
graph::Port at_given_column(const graph::Port& test) {
  invariant(test.axis_ranks[1] == 1, "a search's columns are one dimension");
  const int last = test.shape.size() - 1;
  graph::Port port{test.shape.slice(0, last), {last}, test.accesses, {}, {}};
  const ValueId column = port.append({Op::Given, DType::I32});
  const auto moved = [&](ValueId start, int64_t stride, DType type) {
    const ValueId step =
        port.append({.op = Op::Constant, .type = type, .immediate = Scalar(stride).bits(type)});
    const ValueId distance = port.append(
        {Op::Multiply, type, {port.append({Op::Cast, type, {column, kNoValue, kNoValue}}), step, kNoValue}});
    if (start == kNoValue) return distance;
    return port.append(
        {Op::Add, type, {port.append({Op::Cast, type, {start, kNoValue, kNoValue}}), distance, kNoValue}});
  };
  std::vector<ValueId> names;
  for (const Instruction& original : test.code) {
    Instruction instruction = original.renamed(names);
    graph::Access* const access = instruction.has_access() ? &port.accesses[instruction.immediate] : nullptr;
    const int64_t stride = access != nullptr ? access->view.strides[last] : 0;
    if (access != nullptr) access->view = access->view.select(last, 0);
    if (stride != 0 && instruction.op == Op::Read) {
      instruction.operands[1] = moved(instruction.shift(), stride, graph::index_type(access->range.size()));
      access->roams = true;
    }
    names.push_back(port.append(instruction));
    if (stride != 0 && instruction.op == Op::Index)
      names.back() = moved(names.back(), stride, instruction.type);
  }
  port.yields = {port.append({Op::Cast, DType::Bool, {names[test.yields.front()], kNoValue, kNoValue}})};
  return port;
}

class SearchKernel final : public Kernel {
 public:
  SearchKernel(const graph::Search::Ports& ports, Lowering to)
      : rows_{0, ports.test.axis_size(0)},
        columns_(static_cast<uint32_t>(ports.test.axis_size(1))),
        test_(at_given_column(ports.test), {{{DType::I32, {1}}}, {{DType::I32, {1}}}, {kBlockRows}},
              to.signature),
        store_(ports.store, {.given = {{DType::I32, {1}}}, .usual = {kBlockRows}}, to.signature) {}

  void run(const Launch& launch) const override {
    const int64_t cycles = std::bit_width(columns_) * (test_.cycles(rows_.end) + rows_.end);
    launch.workers.share(ceil_div(rows_.end, kBlockRows), cycles, [&](Share& share) {
      PortRunner test(test_, launch, share.scratch());
      PortRunner store(store_, launch, share.scratch());
      const std::span counts = share.scratch().take<uint32_t>(kBlockRows);
      const std::span tried = share.scratch().take<uint32_t>(kBlockRows);
      const std::span passes = share.scratch().take<uint32_t>(kBlockRows);
      while (const auto task = share.next()) {
        const Range rows = rows_.piece(*task, kBlockRows);
        std::ranges::fill(counts, 0);
        for (uint32_t step = std::bit_floor(columns_); step > 0; step /= 2) {
          for (int64_t row = 0; row < rows.size(); ++row)
            tried[row] = std::min(counts[row] + step, columns_) - 1;
          test({rows}, tried.data(), passes.data());
          for (int64_t row = 0; row < rows.size(); ++row)
            counts[row] += passes[row] * (tried[row] + 1 - counts[row]);
        }
        store({rows}, counts.data());
      }
    });
  }

 private:
  Range rows_;
  uint32_t columns_;
  PortCode test_;
  PortCode store_;
};

}  // namespace

std::unique_ptr<Kernel> lower(const graph::Search& /*search*/, const graph::Search::Ports& ports,
                              Lowering to) {
  return std::make_unique<SearchKernel>(ports, to);
}

}  // namespace pumice::cpu
