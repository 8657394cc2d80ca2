#include "graph/window.h"

#include <cstring>
#include <type_traits>
#include <utility>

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
  slots.reserve(nodes.size());

  const auto add_access = [&](Access& access) {
    if (const StorageRef& storage = access.view.storage) {
      size_t& slot = storage->slot_hint;
      if (slot >= slots.size() || slots[slot].storage != storage) {
        slot = slots.size();
        slots.push_back({storage, round_down(access.range.begin, Access::kAlignment)});
        references.push_back(1);
      }
      ++references[slot];
      if (const int64_t origin = slots[slot].origin; origin != 0) access.measure_from(origin);
      writer.add(slot);
      if (access.roams) writer.add(access.range);
    }
    writer.add(access.view.offset);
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
      for (Access& access : port.accesses) add_access(access);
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
  key = writer.digest();
}

}  // namespace pumice::graph
