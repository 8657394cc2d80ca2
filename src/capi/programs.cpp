#include <utility>

#include "capi/handles.h"
#include "graph/faults.h"
#include "ops/map.h"
#include "runtime/buffer.h"
#include "vulkan/device/sharing.h"
#include "vulkan/recording.h"

using namespace pumice;
using capi::answer;
using capi::given;

namespace {

static_assert(PUMICE_ALIGNMENT == runtime::CompiledGraph::kAlignment);

vulkan::BufferRange range_of(const pumice_binding& binding) {
  return {binding.buffer, static_cast<int64_t>(binding.offset), static_cast<int64_t>(binding.size)};
}

/// Null if it runs on the CPU.
const vulkan::Device* vulkan_device(const pumice_program& program) {
  return dynamic_cast<const vulkan::Device*>(&program.stream->device());
}

/// Takes imported memory over from its other users, for the length of a run.
runtime::CompiledGraph::Enclosure borrowing(const pumice_program& program,
                                            std::span<const pumice_binding> bindings) {
  std::vector<vulkan::BufferRange> ranges;
  for (const pumice_binding& binding : bindings) {
    if (binding.buffer != nullptr) ranges.push_back(range_of(binding));
  }
  if (ranges.empty()) return {};
  return [loans = loans_for(*vulkan_device(program), std::move(ranges))](
             backend::Queue& queue, const std::function<void()>& record) {
    vulkan::Queue::of(queue).borrow(loans, record);
  };
}

std::span<std::byte> host_bytes(const pumice_binding& binding, int64_t bytes) {
  return {static_cast<std::byte*>(binding.host) + binding.offset, static_cast<size_t>(bytes)};
}

/// A program's bindings, and then perhaps scratch. Checking them allocates nothing.
class Bound {
 public:
  Bound(const pumice_program& program, std::span<const pumice_binding> bindings,
        const pumice_binding* scratch = nullptr)
      : program_(program), bindings_(bindings), scratch_(scratch) {}

  /// Unless `use` is empty, all must be in buffers. It completes "to be ...".
  void check(std::string_view use = {}) const {
    require(bindings_.size() == program_.bound.size(),
            "expected bindings for {} inputs and {} outputs, but got {}", program_.input_count,
            program_.bound.size() - program_.input_count, bindings_.size());
    for (size_t index = 0; index < bindings_.size() + (scratch_ != nullptr ? 1 : 0); ++index) {
      if (!use.empty() && at(index).host != nullptr)
        fail("{} must be in a buffer to be {}", name(index), use);
      check_one(index);
      for (size_t other = 0; other < index && index >= program_.input_count; ++other) {
        if (overlap(index, other)) fail("{} overlaps {}", name(index), name(other));
      }
    }
  }

 private:
  const pumice_binding& at(size_t index) const {
    return index < bindings_.size() ? bindings_[index] : *scratch_;
  }

  int64_t bytes(size_t index) const {
    return index < bindings_.size() ? program_.bound[index]->bytes : program_.compiled.scratch_bytes();
  }

  std::string name(size_t index) const {
    if (index < program_.input_count) return fmt::format("input {}", index);
    return index < bindings_.size() ? fmt::format("output {}", index - program_.input_count) : "the scratch";
  }

  void check_one(size_t index) const {
    const pumice_binding& binding = at(index);
    const bool on_host = binding.host != nullptr;
    if (on_host == (binding.buffer != nullptr)) fail("{} needs either host memory or a buffer", name(index));
    const int64_t needed = on_host ? bytes(index) : round_up(bytes(index), PUMICE_ALIGNMENT);
    if (std::cmp_less(binding.size, needed))
      fail("{} needs {} bytes, but has {}", name(index), needed, binding.size);
    if (on_host) return;
    const vulkan::Device* const device = vulkan_device(program_);
    const std::optional<int64_t> shared =
        device != nullptr ? shared_size(*device, binding.buffer) : std::nullopt;
    if (device == nullptr || !(shared || device->is_adopted())) {
      fail(
          "{} is in a buffer, which needs a device from pumice_device_adopt, or memory that this one "
          "imported",
          name(index));
    }
    const vulkan::BufferRange range = range_of(binding);
    if (!is_backed(*device, range) || (shared && range.offset + range.size > *shared))
      fail("{} reaches past the end of its buffer", name(index));
    if (address_of(*device, range) % PUMICE_ALIGNMENT != 0)
      fail("{} must start at a multiple of {} bytes", name(index), +PUMICE_ALIGNMENT);
  }

  bool overlap(size_t first, size_t second) const {
    const auto extent = [&](size_t index) {
      const auto begin = static_cast<int64_t>(reinterpret_cast<uintptr_t>(at(index).host) + at(index).offset);
      return graph::ByteRange{begin, begin + bytes(index)};
    };
    return at(first).buffer == at(second).buffer && extent(first).overlaps(extent(second));
  }

  const pumice_program& program_;
  std::span<const pumice_binding> bindings_;
  const pumice_binding* scratch_;
};

}  // namespace

pumice_status pumice_graph_compile(pumice_graph* graph, const pumice_tensor* const* outputs,
                                   size_t output_count, pumice_program** program) {
  return answer([&] {
    const pumice_graph& self = given(graph, "the graph");
    pumice_program*& result = given(program, "the place for the program");
    require(output_count > 0, "a program needs an output");
    std::vector<graph::StorageRef> bound = self.inputs;
    // Fusion makes these copies free where it can.
    runtime::Capture copies(*self.stream);
    for (const pumice_tensor* output : given(outputs, output_count, "the list of outputs")) {
      const graph::View& value = self.view_of(output);
      const graph::View row_major = ops::empty(copies, value.dtype, value.shape);
      ops::copy(copies, row_major, value);
      bound.push_back(row_major.storage);
    }
    std::vector<graph::Node> nodes = self.nodes;
    std::ranges::move(copies.take_nodes(), std::back_inserter(nodes));
    result =
        new pumice_program{self.stream, bound, self.inputs.size(), {*self.stream, std::move(nodes), bound}};
  });
}

void pumice_program_destroy(pumice_program* program) {
  if (program == nullptr || is_process_ending()) return;
  answer([&] {
    const std::shared_ptr stream = program->stream;
    if (program->submitted.has_begun()) stream->settle();
    delete program;
    // An application has no other way to get the memory back.
    stream->release_cached_memory();
  });
}

pumice_status pumice_program_run(const pumice_program* program, const pumice_binding* bindings,
                                 size_t count) {
  return answer([&] {
    const pumice_program& self = given(program, "the program");
    Bound(self, given(bindings, count, "the list of bindings")).check();
    std::vector<graph::StorageRef> staged(count);
    for (size_t index = 0; index < count; ++index) {
      if (bindings[index].host == nullptr) continue;
      const int64_t bytes = self.bound[index]->bytes;
      staged[index] = self.stream->allocate_pinned(bytes);
      if (index < self.input_count) self.stream->upload(host_bytes(bindings[index], bytes), staged[index], 0);
    }
    const auto addresses = [&](size_t index) {
      return staged[index] ? runtime::Buffer::of(staged[index]).memory->address()
                           : address_of(*vulkan_device(self), range_of(bindings[index]));
    };
    self.compiled.run(addresses, borrowing(self, {bindings, count}));
    for (size_t index = self.input_count; index < count; ++index) {
      if (staged[index])
        self.stream->download(staged[index], 0, host_bytes(bindings[index], staged[index]->bytes));
    }
  });
}

pumice_status pumice_program_submit(const pumice_program* program, const pumice_binding* bindings,
                                    size_t count) {
  return answer([&] {
    const pumice_program& self = given(program, "the program");
    Bound(self, given(bindings, count, "the list of bindings")).check("submitted");
    self.submitted.submit(
        [&](size_t index) { return address_of(*vulkan_device(self), range_of(bindings[index])); },
        borrowing(self, {bindings, count}));
  });
}

pumice_status pumice_program_finish(const pumice_program* program) {
  return answer([&] { given(program, "the program").submitted.finish(); });
}

pumice_status pumice_program_scratch_size(const pumice_program* program, uint64_t* size) {
  return answer([&] {
    given(size, "the place for the size") = given(program, "the program").compiled.scratch_bytes();
  });
}

pumice_status pumice_program_record(const pumice_program* program, VkCommandBuffer_T* commands,
                                    const pumice_binding* bindings, size_t count, pumice_binding scratch) {
  return answer([&] {
    const pumice_program& self = given(program, "the program");
    Bound(self, given(bindings, count, "the list of bindings"), &scratch).check("recorded");
    const vulkan::Device& device = *vulkan_device(self);
    require(device.is_adopted(), "recording needs a device from pumice_device_adopt");
    // Small enough that it takes no memory from the heap.
    const runtime::CompiledGraph::Addresses addresses = [&device, bindings](size_t index) {
      return address_of(device, range_of(bindings[index]));
    };
    const int64_t scratch_address = address_of(device, range_of(scratch));
    vulkan::record_program(
        device, &given(commands, "the command buffer"), range_of(scratch),
        [&](const auto& visit) { self.compiled.for_each_step(addresses, scratch_address, visit); });
  });
}

pumice_status pumice_program_status(const pumice_program* program, uint32_t first_word) {
  return answer(
      [&] { graph::raise_fault(first_word, given(program, "the program").stream->capabilities().name); });
}
