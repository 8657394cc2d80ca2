#include "graph/splice.h"

#include <cstdlib>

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

/// Splits the dimensions of `host` wherever those of `from` divide the memory that its `access` views.
void refine(Port& host, size_t access, const View& from) {
  const View& view = host.accesses[access].view;
  // The rest of the capacity is for the kernel's own dimensions.
  for (int dim = 0; dim < view.rank() && view.rank() < Dims::kCapacity - 2; ++dim) {
    const int64_t step = std::abs(view.strides[dim]);
    const int64_t extent = step * view.shape[dim];
    int64_t coarsest = 0;
    for (const int64_t stride : from.strides) {
      if (step < stride && stride < extent && stride % step == 0 && extent % stride == 0) {
        coarsest = std::max(coarsest, stride);
      }
    }
    if (coarsest != 0) host.split(dim, extent / coarsest);
  }
}

/// `guest` in the index space of `host`, lined up by the first memory that they share.
std::optional<Port> align(Port& host, const Port& guest) {
  for (size_t theirs = 0; theirs < host.accesses.size(); ++theirs) {
    for (const Access& ours : guest.accesses) {
      if (!ours.conflicts_with(host.accesses[theirs])) continue;
      if (std::optional<Port> moved = rebase(guest, ours.view, host.accesses[theirs].view)) return moved;
      refine(host, theirs, ours.view);
      return rebase(guest, ours.view, host.accesses[theirs].view);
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
  Merger(const Port& host, const Port& first, const Port& second)
      : merged_{host.shape, host.axis_ranks, {}, {}, {}} {
    append(first);
    append(second);
  }

  /// Drops the writes that a later one overwrites, and those among the first `unwritten` accesses.
  std::optional<Port> finish(size_t unwritten = 0) {
    const std::span<const Access> accesses = merged_.accesses;
    merged_.prune([&](const Access& write) {
      const auto position = static_cast<size_t>(&write - accesses.data());
      const auto overwrites = [&](const Access& later) { return later.writes && later.in_step_with(write); };
      return position >= unwritten && std::ranges::none_of(accesses.subspan(position + 1), overwrites);
    });
    if (merged_.accesses.size() > kMaxAccesses) return std::nullopt;
    return std::move(merged_);
  }

 private:
  void append(const Port& port) {
    std::vector<ValueId> renamed;
    // A port's reads precede its writes, so they see only the writes of earlier ports.
    const size_t earlier = merged_.code.size();
    for (const Instruction& original : port.code) {
      const Instruction instruction = original.renamed(renamed);
      renamed.push_back(instruction.has_access()
                            ? append_access(instruction, port.accesses[instruction.immediate], earlier)
                            : merged_.append(instruction));
    }
    for (const ValueId value : port.yields) merged_.yields.push_back(renamed[value]);
  }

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

/// Splits `port` until it has the shape of `model`, and says whether that could be done.
bool split_alike(Port& port, const Port& model) {
  for (int dim = 0; dim < port.shape.size() && port.shape.size() < model.shape.size(); ++dim) {
    const int64_t outer = model.shape[dim];
    if (outer > 0 && outer < port.shape[dim] && port.shape[dim] % outer == 0) port.split(dim, outer);
  }
  return port.shape == model.shape;
}

bool are_short(const Port& host, const Port& guest) {
  return host.code.size() + guest.code.size() <= kMaxInstructions;
}

/// Whether `guest` would compute the same values a second time, and read no more than a write and a read
/// of its result would move.
bool is_cheap_to_repeat(const Port& guest, const Port& load) {
  int64_t bytes_read = 0;
  int64_t widest_write = 0;
  for (const Access& access : guest.accesses) {
    const auto disturbs = [&](const Access& other) {
      return &other != &access && other.writes && other.conflicts_with(access);
    };
    if (std::ranges::any_of(guest.accesses, disturbs) || std::ranges::any_of(load.accesses, disturbs))
      return false;
    if (access.writes) {
      widest_write = std::max(widest_write, access.range.size());
    } else {
      bytes_read += access.range.size();
    }
  }
  // Small broadcast operands stay in the cache.
  return bytes_read < 3 * widest_write;
}

}  // namespace

std::optional<Port> splice(const Port& host, const Port& guest, Side side) {
  if (!are_short(host, guest)) return std::nullopt;
  Port refined = host;
  const std::optional<Port> aligned = align(refined, guest);
  if (!aligned || !share_only_in_step(refined, *aligned)) return std::nullopt;
  return (side == Side::Before ? Merger(refined, *aligned, refined) : Merger(refined, refined, *aligned))
      .finish();
}

bool splice_into_load(Port& load, Port* revisit, const Port& guest) {
  if (!are_short(load, guest)) return false;
  Port refined = load;
  const std::optional<Port> aligned = align(refined, guest);
  if (!aligned || !share_only_in_step(refined, *aligned)) return false;
  std::optional<Port> merged = Merger(refined, *aligned, refined).finish();
  if (!merged) return false;

  if (revisit != nullptr) {
    Port again = *revisit;
    if (!split_alike(again, refined)) return false;
    if (!share_only_in_step(again, *aligned)) return false;
    if (is_cheap_to_repeat(*aligned, refined) && are_short(again, guest)) {
      again = Merger(again, *aligned, again).finish(aligned->accesses.size()).value_or(again);
    }
    *revisit = std::move(again);
  }
  load = std::move(*merged);
  return true;
}

}  // namespace pumice::graph
