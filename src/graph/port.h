#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "graph/operations.h"
#include "graph/view.h"

namespace pumice::graph {

/// The position of an instruction in its port, which stands for its result.
using ValueId = int16_t;
inline constexpr ValueId kNoValue = -1;

/// One step of a scalar expression. Besides the rows of the operation table there are:
///
///   Cast(x)                       x, rounded to `type`
///   Select(condition, a, b)
///   Random(position, key, draw)   32 Philox bits
///   Constant                      `immediate` holds its bits, which are compiled in
///   Argument                      `immediate` holds its bits, which are passed at each run
///   Given                         value number `immediate` that the kernel hands to this port
///   Index                         the element of access `immediate`, a view with no storage
///   Read(guard?, shift?)          the element of access `immediate`, `shift` elements further on;
///                                 zero where `guard` is false
///   Write(guard?, shift?, x)      likewise; does nothing where `guard` is false
///   Fault(condition, code)        reports a bad index to the host
struct Instruction {
  Op op;
  DType type;
  std::array<ValueId, 3> operands{kNoValue, kNoValue, kNoValue};
  uint64_t immediate = 0;

  bool has_access() const { return op == Op::Index || op == Op::Read || op == Op::Write; }
  bool has_effect() const { return op == Op::Write || op == Op::Fault; }
  ValueId guard() const { return operands[0]; }
  ValueId shift() const { return operands[1]; }
  ValueId written() const { return operands[2]; }

  /// For a port in which each value `v` has become `names[v]`.
  Instruction renamed(const std::vector<ValueId>& names) const {
    Instruction copy = *this;
    for (ValueId& operand : copy.operands) {
      if (operand != kNoValue) operand = names[operand];
    }
    return copy;
  }
};

/// A view that one instruction reads or writes. Its shape is the port's.
struct Access {
  /// No load or store needs more alignment than this.
  static constexpr int64_t kAlignment = 32;

  View view;
  /// The bytes that it may touch.
  ByteRange range;
  bool writes = false;
  /// Guarded or shifted: the view may hang over `range`, which then starts at a multiple of kAlignment.
  bool roams = false;
  /// One part of complex elements, so any shift is even.
  bool is_part = false;

  /// Counts bytes from `origin` instead of from the start of the storage.
  void measure_from(int64_t origin) {
    view.offset -= origin / size_of(view.dtype);
    range = range.moved_by(-origin);
  }
  bool conflicts_with(const Access& other) const {
    return (writes || other.writes) && view.storage && view.storage == other.view.storage &&
           range.overlaps(other.range) && !interleaves_with(other);
  }
  /// Whether one keeps to the even elements and the other to the odd, as a complex tensor's parts do.
  bool interleaves_with(const Access& other) const;
  /// Whether both touch one and the same element at every coordinate.
  bool in_step_with(const Access& other) const {
    return !roams && !other.roams && view.same_elements(other.view);
  }
};

/// A kernel's generated load or store: an expression that runs for each element of `shape`.
/// All of an element's reads happen before any of its writes.
struct Port {
  Dims shape;
  /// How many dimensions make up each axis. The kernel sees one flat index for each axis.
  Dims axis_ranks;
  std::vector<Access> accesses;
  std::vector<Instruction> code;
  /// The values handed to the kernel.
  std::vector<ValueId> yields;

  int first_dim(int axis) const;
  int64_t axis_size(int axis) const;
  bool has_effect() const;
  bool conflicts_with(const Port& other) const;

  ValueId append(const Instruction& instruction);
  /// Reorders the dimensions of a port that has one axis.
  void permute(const Dims& order);
  /// Makes `dim` two dimensions of the same axis, of which the first has size `outer`.
  void split(int dim, int64_t outer);
  /// Drops the writes that `keep` rejects, then whatever no write, fault or yield depends on.
  void prune(const std::function<bool(const Access&)>& keep);
};

/// `port`, with the second and third of its three axes swapped.
Port transposed(Port port);

}  // namespace pumice::graph
