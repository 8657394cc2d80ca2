#include "runtime/program.h"

#include <cstring>

#include "base/check.h"
#include "base/text.h"
#include "graph/dead_work.h"
#include "graph/expression.h"
#include "graph/faults.h"
#include "graph/hazards.h"
#include "graph/window.h"
#include "runtime/buffer.h"
#include "runtime/constants.h"

namespace pumice::runtime {
namespace {

constexpr int64_t kArgumentsStart = 8;

/// The driver's copy would ask more of the caller's buffers than a kernel does.
graph::Node as_kernel(const graph::Node& transfer) {
  graph::Expression byte(transfer.store().shape);
  byte.write(transfer.store().accesses.front().view, byte.read(transfer.ports.front().accesses.front().view));
  return graph::make_node(transfer.name, graph::Map{}, byte.finish());
}

}  // namespace

class Program::Recording {
 public:
  const Program& program;
  const Bindings& bindings;
  const device::BufferRange& scratch;
  const int64_t scratch_address = address_of(program.stream_.device(), scratch);

  /// `commands_for` gives where to record a piece of a step, or, given null, anything else.
  void record(const auto& commands_for) const {
    write_arguments(commands_for(nullptr));
    int64_t arguments = scratch_address + kArgumentsStart;
    for (size_t index = 0; const Plan::Step& step : program.plan_->steps) {
      if (program.follows_barrier_[index++]) commands_for(nullptr).barrier();
      std::array<uint32_t, device::kPushConstantWords> space{};
      const std::span pushed = patched(step, 0, std::span(space).first(step.pushed_words));
      std::memcpy(pushed.data(), &arguments, sizeof arguments);
      for (int64_t piece = 0; piece < step.pieces; ++piece)
        step.dispatch_piece(commands_for(&step), piece, pushed);
      arguments += static_cast<int64_t>(sizeof(uint32_t) * (step.words.size() - step.pushed_words));
    }
    commands_for(nullptr).barrier();
  }

 private:
  void write_arguments(const device::Commands& commands) const {
    std::array<uint32_t, 1024> space{};
    commands.barrier();
    commands.write(scratch, 0, std::span(space).first(1));
    int64_t offset = kArgumentsStart;
    for (const Plan::Step& step : program.plan_->steps) {
      for (size_t first = step.pushed_words; first < step.words.size(); first += space.size()) {
        const size_t count = std::min(space.size(), step.words.size() - first);
        commands.write(scratch, offset, patched(step, first, std::span(space).first(count)));
        offset += static_cast<int64_t>(sizeof(uint32_t) * count);
      }
    }
    commands.barrier();
  }

  /// Fills `words` with the step's, from number `first` on.
  std::span<uint32_t> patched(const Plan::Step& step, size_t first, std::span<uint32_t> words) const {
    std::copy_n(&step.words[first], words.size(), words.begin());
    for (const Plan::Patch& patch : step.patches) {
      if (patch.word < first || patch.word >= first + words.size()) continue;
      const uint64_t value = value_of(patch);
      std::memcpy(&words[patch.word - first], &value, patch.bytes);
    }
    return words;
  }

  uint64_t value_of(const Plan::Patch& patch) const {
    if (patch.source == Plan::Patch::Source::Scalar) return program.scalars_[patch.index];
    if (patch.source == Plan::Patch::Source::FaultFlag) return scratch_address;
    const auto& [base, binding, offset] = program.places_[patch.index];
    if (base == Place::Base::Bound)
      return address_of(program.stream_.device(), bindings(binding)) + offset + patch.offset;
    return (base == Place::Base::Scratch ? scratch_address : 0) + offset + patch.offset;
  }
};

Program::Program(Stream& stream, std::vector<graph::Node> nodes, std::span<const graph::StorageRef> bound)
    : stream_(stream) {
  graph::Storages lasting;
  for (const graph::StorageRef& storage : bound) lasting.insert(storage.get());
  graph::drop_dead_work(nodes, [&](const graph::Storage* storage) { return lasting.contains(storage); });
  constants_ = prepare_constants(stream, nodes, lasting);
  for (const graph::StorageRef& storage : constants_) lasting.insert(storage.get());
  for (graph::Node& node : nodes) {
    if (node.is<graph::Transfer>()) node = as_kernel(node);
  }

  graph::Window window(std::move(nodes));
  for (graph::Window::Slot& slot : window.slots) slot.outlives = lasting.contains(slot.storage.get());
  plan_ = std::make_shared<Plan>(stream.plan_in_one_arena(window));
  scalars_ = window.scalars;
  arena_start_ = round_up(kArgumentsStart + plan_->argument_buffer_bytes, device::Allocator::kAlignment);
  const int64_t largest = stream.capabilities().max_allocation_bytes;
  require<OutOfMemory>(scratch_bytes() <= largest,
                       "the program needs {} of scratch, but {} allows {} in one buffer",
                       format_bytes(scratch_bytes()), stream.device().name(), format_bytes(largest));

  for (const auto& [extent, arena_offset] : plan_->slots) {
    const size_t number = places_.size();
    if (number >= window.slots.size() || !window.slots[number].outlives) {
      places_.push_back({Place::Base::Scratch, 0, arena_start_ + arena_offset.value_or(0) - extent.begin});
      continue;
    }
    const graph::Window::Slot& slot = window.slots[number];
    const auto binding = static_cast<size_t>(std::ranges::find(bound, slot.storage) - bound.begin());
    places_.push_back(
        binding < bound.size()
            ? Place{Place::Base::Bound, binding, slot.origin}
            : Place{Place::Base::Nothing, 0, Buffer::of(slot.storage).memory->address() + slot.origin});
  }
  place_barriers();
}

void Program::place_barriers() {
  // Bound buffers that are written overlap nothing, so any addresses that are far apart will do.
  constexpr int64_t kApart = int64_t{1} << 44;
  const auto addresses_of = [&](const Plan::Use& use) {
    const auto& [base, binding, offset] = places_[use.slot];
    const int64_t start =
        offset + (base == Place::Base::Bound ? static_cast<int64_t>(binding + 1) * kApart : 0);
    return graph::ByteRange{start + use.range.begin, start + use.range.end};
  };
  graph::HazardTracker hazards;
  for (const Plan::Step& step : plan_->steps) {
    const auto varies = [&](const Plan::Use& use) { return places_[use.slot].base != Place::Base::Nothing; };
    const auto conflicts = [&](const Plan::Use& use) {
      return varies(use) && hazards.conflicts(addresses_of(use), use.writes);
    };
    follows_barrier_.push_back(std::ranges::any_of(step.uses, conflicts));
    if (follows_barrier_.back()) hazards.note_barrier();
    for (const Plan::Use& use : step.uses) {
      if (varies(use)) hazards.note(addresses_of(use), use.writes);
    }
  }
}

void Program::record(const device::Commands& commands, const Bindings& bindings,
                     const device::BufferRange& scratch) const {
  Recording{*this, bindings, scratch}.record([&](const Plan::Step* /*step*/) { return commands; });
}

void Program::run(const Bindings& bindings) const {
  const graph::StorageRef scratch = stream_.allocate_pinned(scratch_bytes());
  const device::BufferRange range = Buffer::of(scratch).memory->range();
  stream_.wait(stream_.submit_after([&](device::Queue& queue) {
    Recording{*this, bindings, range}.record([&](const Plan::Step* step) {
      if (step == nullptr) return queue.commands();
      const device::Commands commands =
          queue.commands_for(step->summary.operations, step->work / step->pieces);
      queue.keep_alive(plan_);
      return commands;
    });
  }));
  uint32_t fault = 0;
  stream_.download(scratch, 0, std::as_writable_bytes(std::span(&fault, 1)));
  graph::raise_fault(fault, stream_.device().name());
}

}  // namespace pumice::runtime
