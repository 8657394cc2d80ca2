#include "graph/window.h"

#include <cstring>
#include <type_traits>
#include <utility>

#include "base/check.h"

namespace pumice::graph {
namespace {

class KeyWriter {
 public:
  template <class T>
  void add(const T& value) {
    if constexpr (!std::is_empty_v<T>) {
      static_assert(std::has_unique_object_representations_v<T>, "padding would make keys differ");
      std::memcpy(extend(sizeof value), &value, sizeof value);
    }
  }
  void add(const Dims& dims) {
    add(static_cast<uint8_t>(dims.size()));
    for (const int64_t value : dims) add(value);
  }
  Digest digest() const { return Digest::of({bytes_.data(), size_}); }

 private:
  /// Folds a full buffer into its digest, so that the key of a long window stays in the processor's cache.
  char* extend(size_t count) {
    if (size_ + count > bytes_.size()) {
      const Digest so_far = digest();
      std::memcpy(bytes_.data(), &so_far, size_ = sizeof so_far);
    }
    return &bytes_[std::exchange(size_, size_ + count)];
  }

  std::array<char, 4096> bytes_;
  size_t size_ = 0;
};

}  // namespace

Window::Window(std::vector<Node> stretch) : nodes(std::move(stretch)) {
  KeyWriter writer;
  std::vector<long> references;
  std::vector<bool> is_written;
  slots.reserve(nodes.size());

  const auto add_access = [&](const Access& access) {
    int64_t origin = 0;
    if (const StorageRef& storage = access.view.storage) {
      size_t& slot = storage->slot_hint;
      if (slot >= slots.size() || slots[slot].storage != storage) {
        slot = slots.size();
        slots.push_back({storage});
        references.push_back(1);
        is_written.push_back(false);
      }
      ++references[slot];
      if (access.writes) is_written[slot] = true;
      const size_t part = add_part(slot, access.range);
      origin = origins[part];
      writer.add(slot);
      writer.add(part);
      writer.add(access.range.moved_by(-origin));
    }
    writer.add(access.view.offset - origin / size_of(access.view.dtype));
    writer.add(access.view.strides);
  };

  for (Node& node : nodes) {
    writer.add(node.family.index());
    std::visit([&](const auto& family) { writer.add(family); }, node.family);
    writer.add(node.ports.size());
    for (Port& port : node.ports) {
      writer.add(port.shape);
      writer.add(port.axis_ranks);
      writer.add(port.code.size());
      for (Instruction& instruction : port.code) {
        if (instruction.op == Op::Argument) {
          scalars.push_back(std::exchange(instruction.immediate, scalars.size()));
        }
        writer.add(instruction);
      }
      for (const Access& access : port.accesses) add_access(access);
      writer.add(port.yields.size());
      for (const ValueId value : port.yields) writer.add(value);
    }
  }

  for (size_t slot = 0; slot < slots.size(); ++slot) {
    slots[slot].outlives = slots[slot].storage.use_count() > references[slot];
    writer.add(slots[slot].outlives);
    // A plan's steps are made to fit in memory.
    writer.add(slots[slot].storage->bytes);
  }
  for (const auto& ranks : arrangement(is_written)) writer.add(ranks);
  key = writer.digest();
}

size_t Window::add_part(size_t slot, ByteRange range) {
  if (is_whole(slot, range)) return kWhole;
  const auto [entry, is_new] = parts_.try_emplace({slot, range.begin, range.end}, origins.size());
  if (is_new) origins.push_back(round_down(range.begin, Access::kAlignment));
  return entry->second;
}

size_t Window::part_of(size_t slot, ByteRange range) const {
  if (is_whole(slot, range)) return kWhole;
  const auto found = parts_.find({slot, range.begin, range.end});
  invariant(found != parts_.end(), "a kernel uses the ranges of its node's accesses");
  return found->second;
}

std::vector<std::array<size_t, 3>> Window::arrangement(const std::vector<bool>& is_written) const {
  std::vector<std::pair<size_t, int64_t>> ends;
  for (const auto& [part, number] : parts_) {
    if (is_written[part.slot]) ends.insert(ends.end(), {{part.slot, part.begin}, {part.slot, part.end}});
  }
  std::ranges::sort(ends);
  const auto rank = [&](size_t slot, int64_t byte) {
    return static_cast<size_t>(std::ranges::lower_bound(ends, std::pair(slot, byte)) - ends.begin());
  };
  std::vector<std::array<size_t, 3>> ranks;
  for (const auto& [part, number] : parts_) {
    if (is_written[part.slot])
      ranks.push_back({number, rank(part.slot, part.begin), rank(part.slot, part.end)});
  }
  return ranks;
}

}  // namespace pumice::graph
