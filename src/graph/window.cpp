#include "graph/window.h"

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
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }
  void add(const Dims& dims) {
    add(static_cast<uint8_t>(dims.size()));
    bytes_.append(reinterpret_cast<const char*>(dims.begin()), dims.size() * sizeof(int64_t));
  }
  Digest digest() const { return Digest::of(bytes_); }

 private:
  std::string bytes_;
};

}  // namespace

Window::Window(std::vector<Node> stretch) : nodes(std::move(stretch)) {
  KeyWriter writer;
  std::vector<long> references;

  const auto add_access = [&](const Access& access) {
    const View& view = access.view;
    writer.add(view.offset);
    writer.add(view.strides);
    if (!view.storage) return;
    const auto [entry, is_new] = slot_of.try_emplace(view.storage.get(), slots.size());
    if (is_new) {
      slots.push_back(view.storage);
      references.push_back(1);
    }
    ++references[entry->second];
    writer.add(entry->second);
    if (access.roams) writer.add(view.storage->bytes);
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
        writer.add(instruction.op);
        writer.add(instruction.type);
        writer.add(instruction.operands);
        writer.add(instruction.immediate);
      }
      for (const Access& access : port.accesses) add_access(access);
      writer.add(port.yields.size());
      for (const ValueId value : port.yields) writer.add(value);
    }
  }

  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const bool held_elsewhere = slots[slot].use_count() > references[slot];
    outliving.push_back(held_elsewhere);
    writer.add(held_elsewhere);
  }
  key = writer.digest();
}

}  // namespace pumice::graph
