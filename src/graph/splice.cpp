#include "graph/splice.h"

#include <utility>

#include "graph/correspondence.h"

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

/// `view`, which has an element for each row of `load`, repeated along its columns.
std::optional<View> spread(const View& view, const Port& load) {
  std::optional<View> rows = view.reshape(load.shape.slice(0, load.first_dim(1)));
  while (rows && rows->rank() < load.shape.size())
    rows = rows->repeat(rows->rank(), load.shape[rows->rank()]);
  return rows;
}

/// The value that `finish` writes where `read`, in the index space of `load`, reads.
ValueId value_behind(const Access& read, const Port& load, const Port& finish) {
  for (const Instruction& step : finish.code) {
    if (step.op != Op::Write || read.writes || read.roams) continue;
    const Access& write = finish.accesses[step.immediate];
    const std::optional<View> view = spread(write.view, load);
    if (!write.roams && view && view->same_elements(read.view)) return step.written();
  }
  return kNoValue;
}

/// `guest` in the index space of `load`, lined up by the first result of `finish` that it reads.
std::optional<Port> align_with_rows(const Port& load, const Port& finish, const Port& guest) {
  for (const Access& read : guest.accesses) {
    const auto write =
        std::ranges::find_if(finish.accesses, [&](const Access& own) { return own.conflicts_with(read); });
    if (write == finish.accesses.end()) continue;
    const std::optional<View> rows = spread(write->view, load);
    std::optional<Port> aligned = rows ? rebase(guest, read.view, *rows) : std::nullopt;
    if (aligned) std::tie(aligned->shape, aligned->axis_ranks) = std::tie(load.shape, load.axis_ranks);
    return aligned;
  }
  return std::nullopt;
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

std::optional<Port> splice_as_revisit(const Port& load, Port& finish, const Port& guest) {
  // Each thread of a row runs the finish, while one of them already writes its results.
  for (const Access& access : finish.accesses) {
    const auto disturbs = [&](const Access& other) {
      return &other != &access && other.conflicts_with(access);
    };
    if (std::ranges::any_of(finish.accesses, disturbs)) return std::nullopt;
  }
  std::optional<Port> revisit = align_with_rows(load, finish, guest);
  if (!revisit || !share_only_in_step(load, *revisit)) return std::nullopt;

  std::vector<ValueId> passed;
  std::vector<ValueId> renamed;
  for (const Instruction& original : std::exchange(revisit->code, {})) {
    Instruction instruction = original.renamed(renamed);
    const Access* const access =
        instruction.has_access() ? &revisit->accesses[instruction.immediate] : nullptr;
    const auto conflicts = [&](const Access& other) { return other.conflicts_with(*access); };
    if (access != nullptr && std::ranges::any_of(finish.accesses, conflicts)) {
      passed.push_back(value_behind(*access, load, finish));
      if (passed.back() == kNoValue) return std::nullopt;
      const DType type = instruction.type;
      instruction = {.op = Op::Given, .type = arithmetic_type(type), .immediate = passed.size() - 1};
      if (type != instruction.type)
        instruction = {Op::Cast, type, {revisit->append(instruction), kNoValue, kNoValue}};
    }
    // The rows must lie side by side for the guest too.
    if (instruction.op == Op::Write && access->view.memory_order().back() < load.first_dim(1))
      return std::nullopt;
    renamed.push_back(revisit->append(instruction));
  }
  revisit->prune([](const Access& /*write*/) { return true; });
  finish.yields = std::move(passed);
  return revisit;
}

std::optional<Port> splice_in_turn(const Port& first, Port second, int given) {
  if (first.shape != second.shape || first.axis_ranks != second.axis_ranks || !are_short(first, second) ||
      !share_only_in_step(first, second))
    return std::nullopt;
  for (Instruction& instruction : second.code)
    instruction.immediate += instruction.op == Op::Given ? given : 0;
  return Merger(first, first, second).finish();
}

}  // namespace pumice::graph
