#include "graph/padding.h"

#include <utility>

#include "graph/expression.h"

namespace pumice::graph {

void lengthen(Port& port, int dim, int64_t size) {
  port.shape[dim] = size;
  for (Access& access : port.accesses) {
    access.view.shape[dim] = size;
    // These move nothing, and may hold the old length.
    for (int other = 0; other < port.shape.size(); ++other)
      access.view.strides[other] *= port.shape[other] > 1 ? 1 : 0;
    if (access.view.storage && !access.roams) access.range = access.view.span();
  }
}

void pad(Port& port, int dim, int64_t size, Scalar blank) {
  const int64_t length = port.shape[dim];
  lengthen(port, dim, size);
  Expression prefix(port.shape, port.axis_ranks);
  const Value place = prefix.coordinate(dim);
  prefix.yield(place < prefix.argument(length, place.type()));
  prefix.yield(prefix.constant(0, DType::I32));
  Port silenced = prefix.finish();
  const ValueId inside = silenced.yields[0];
  const ValueId never = silenced.yields[1];

  std::vector<ValueId> renamed;
  for (const Instruction& original : port.code) {
    Instruction instruction = original.renamed(renamed);
    if (instruction.has_access()) {
      silenced.accesses.push_back(port.accesses[instruction.immediate]);
      instruction.immediate = silenced.accesses.size() - 1;
    }
    if (instruction.op == Op::Fault || (instruction.has_access() && silenced.accesses.back().roams)) {
      ValueId& condition = instruction.operands[0];
      condition = condition == kNoValue
                      ? inside
                      : silenced.append({Op::Select, DType::I32, {inside, condition, never}});
    }
    renamed.push_back(silenced.append(instruction));
  }
  silenced.yields.clear();
  for (const ValueId value : port.yields) {
    const DType type = arithmetic_type(port.code[value].type);
    const ValueId outside =
        silenced.append({.op = Op::Constant, .type = type, .immediate = blank.bits(type)});
    silenced.yields.push_back(silenced.append({Op::Select, type, {inside, renamed[value], outside}}));
  }
  silenced.prune([](const Access& /*write*/) { return true; });
  port = std::move(silenced);
}

}  // namespace pumice::graph
