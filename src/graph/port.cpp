#include "graph/port.h"

#include <limits>
#include <utility>

#include "base/check.h"

namespace pumice::graph {

bool Access::interleaves_with(const Access& other) const {
  const auto steps_evenly = [](const Access& access) {
    return (!access.roams || access.is_part) &&
           std::ranges::equal(access.view.shape, access.view.strides,
                              [](int64_t size, int64_t stride) { return size == 1 || stride % 2 == 0; });
  };
  return view.dtype == other.view.dtype && (view.offset - other.view.offset) % 2 != 0 &&
         steps_evenly(*this) && steps_evenly(other);
}

int Port::first_dim(int axis) const {
  return static_cast<int>(std::accumulate(axis_ranks.begin(), axis_ranks.begin() + axis, int64_t{0}));
}

int64_t Port::axis_size(int axis) const {
  return shape.slice(first_dim(axis), first_dim(axis + 1)).product();
}

bool Port::has_effect() const { return std::ranges::any_of(code, &Instruction::has_effect); }

bool Port::conflicts_with(const Port& other) const {
  return std::ranges::find_first_of(accesses, other.accesses, &Access::conflicts_with) != accesses.end();
}

ValueId Port::append(const Instruction& instruction) {
  require<Unsupported>(code.size() < std::numeric_limits<ValueId>::max(), "its expression is too long");
  code.push_back(instruction);
  return static_cast<ValueId>(code.size() - 1);
}

void Port::permute(const Dims& order) {
  invariant(axis_ranks.size() == 1, "dimensions do not move between axes");
  shape = shape.pick(order);
  for (Access& access : accesses) {
    access.view.shape = shape;
    access.view.strides = access.view.strides.pick(order);
  }
}

void Port::split(int dim, int64_t outer) {
  int axis = 0;
  while (first_dim(axis + 1) <= dim) ++axis;
  ++axis_ranks[axis];
  shape[dim] /= outer;
  shape.insert(dim, outer);
  for (Access& access : accesses) access.view = access.view.split(dim, outer);
}

void Port::prune(const std::function<bool(const Access&)>& keep) {
  std::vector<bool> needed(code.size());
  for (const ValueId value : yields) needed[value] = true;
  for (size_t value = code.size(); value-- > 0;) {
    const Instruction& instruction = code[value];
    if (instruction.op == Op::Fault) needed[value] = true;
    if (instruction.op == Op::Write) needed[value] = keep(accesses[instruction.immediate]);
    if (!needed[value]) continue;
    for (const ValueId operand : instruction.operands) {
      if (operand != kNoValue) needed[operand] = true;
    }
  }

  Port pruned{shape, axis_ranks, {}, {}, {}};
  std::vector<ValueId> renamed(code.size(), kNoValue);
  for (size_t value = 0; value < code.size(); ++value) {
    if (!needed[value]) continue;
    Instruction instruction = code[value].renamed(renamed);
    if (instruction.has_access()) {
      pruned.accesses.push_back(std::move(accesses[instruction.immediate]));
      instruction.immediate = pruned.accesses.size() - 1;
    }
    renamed[value] = pruned.append(instruction);
  }
  for (const ValueId value : yields) pruned.yields.push_back(renamed[value]);
  *this = std::move(pruned);
}

Port transposed(Port port) {
  const int second = port.first_dim(1);
  const int third = port.first_dim(2);
  const Dims axis_ranks = std::exchange(port.axis_ranks, {port.shape.size()});
  port.permute(Dims::range(0, second) + Dims::range(third, port.shape.size()) + Dims::range(second, third));
  port.axis_ranks = axis_ranks.pick({0, 2, 1});
  return port;
}

}  // namespace pumice::graph
