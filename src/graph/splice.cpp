#include "graph/splice.h"

namespace pumice::graph {
namespace {

// Past these, registers and compile time cost more than the saved traffic.
constexpr size_t kMaxInstructions = 160;
constexpr size_t kMaxAccesses = 24;

/// `guest` in the index space where its view `from` becomes `to`.
std::optional<Port> rebase(Port guest, const View& from, const View& to) {
  if (from.same_elements(to)) return guest;
  if (from.numel() != to.numel()) return std::nullopt;
  const Dims from_order = from.memory_order();
  const Dims to_order = to.memory_order();
  for (Access& access : guest.accesses) {
    const std::optional<View> moved = access.view.permute(from_order).reshape(to.shape.pick(to_order));
    if (!moved) return std::nullopt;
    access.view = moved->permute(inverse_permutation(to_order));
  }
  return guest;
}

/// `guest` in the index space of `host`, lined up by the first memory that they share.
std::optional<Port> align(const Port& host, const Port& guest) {
  for (const Access& theirs : host.accesses) {
    for (const Access& ours : guest.accesses) {
      if (ours.conflicts_with(theirs)) return rebase(guest, ours.view, theirs.view);
    }
  }
  return std::nullopt;
}

bool share_only_in_step(const Port& a, const Port& b) {
  for (const Access& first : a.accesses) {
    for (const Access& second : b.accesses) {
      if (first.conflicts_with(second) && !first.in_step_with(second)) return false;
    }
  }
  return true;
}

/// Builds one port out of several, forwarding values instead of reading them again.
class Merger {
 public:
  explicit Merger(const Port& host) : merged_{host.shape, host.axis_ranks, {}, {}, {}} {}

  void append(const Port& port) {
    std::vector<ValueId> renamed;
    // A port's reads precede its writes, so they see only the writes of earlier ports.
    const size_t earlier = merged_.code.size();
    for (Instruction instruction : port.code) {
      for (ValueId& operand : instruction.operands) {
        if (operand != kNoValue) operand = renamed[operand];
      }
      renamed.push_back(instruction.has_access()
                            ? append_access(instruction, port.accesses[instruction.immediate], earlier)
                            : merged_.append(instruction));
    }
    for (const ValueId value : port.yields) merged_.yields.push_back(renamed[value]);
  }

  Port finish() {
    merged_.prune([&](const Access& write) {
      const Access* const end = merged_.accesses.data() + merged_.accesses.size();
      return std::none_of(&write + 1, end,
                          [&](const Access& later) { return later.writes && later.in_step_with(write); });
    });
    return std::move(merged_);
  }

 private:
  ValueId append_access(Instruction instruction, const Access& access, size_t earlier) {
    if (!access.writes) {
      // A write wins over a read, even one that its port lists later.
      ValueId already_read = kNoValue;
      for (auto value = static_cast<ValueId>(earlier); value-- > 0;) {
        const Instruction& previous = merged_.code[value];
        if (!previous.has_access() || !merged_.accesses[previous.immediate].in_step_with(access)) continue;
        if (previous.op == Op::Write) return previous.written();
        already_read = value;
      }
      if (already_read != kNoValue) return already_read;
    }
    instruction.immediate = merged_.accesses.size();
    merged_.accesses.push_back(access);
    return merged_.append(instruction);
  }

  Port merged_;
};

}  // namespace

std::optional<Port> splice(const Port& host, const Port& guest, Side side) {
  if (host.code.size() + guest.code.size() > kMaxInstructions) return std::nullopt;
  const std::optional<Port> aligned = align(host, guest);
  if (!aligned || !share_only_in_step(host, *aligned)) return std::nullopt;

  Merger merger(host);
  merger.append(side == Side::Before ? *aligned : host);
  merger.append(side == Side::Before ? host : *aligned);
  Port merged = merger.finish();
  if (merged.accesses.size() > kMaxAccesses) return std::nullopt;
  return merged;
}

}  // namespace pumice::graph
