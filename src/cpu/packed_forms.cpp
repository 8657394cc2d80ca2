#include "cpu/packed_forms.h"

#include <fmt/ranges.h>

#include "base/check.h"
#include "base/counters.h"

namespace pumice::cpu {
namespace {

/// Enough for the parts of a recurrent layer's one flat tensor.
constexpr size_t kMostForms = 32;

}  // namespace

PackedForms::~PackedForms() {
  for (const Form& form : forms_) counters().packed_bytes -= form.memory ? form.memory->size() : 0;
}

const std::byte* PackedForms::find(const Digest& layout, int64_t address, int64_t bytes,
                                   const std::function<void(std::byte*)>& pack) {
  const auto form =
      std::ranges::find_if(forms_, [&](const Form& f) { return f.layout == layout && f.address == address; });
  if (form == forms_.end()) {
    if (forms_.size() < kMostForms) forms_.push_back({layout, address});
    return nullptr;
  }
  if (form->memory) return form->memory->data();
  if (counters().packed_bytes + bytes > most_bytes_) return nullptr;
  try {
    Pages memory(bytes);
    pack(memory.data());
    counters().packed_bytes += bytes;
    return form->memory.emplace(std::move(memory)).data();
  } catch (const OutOfMemory&) {
    // The kernel can do without, and a failure in it would lose the device.
    return nullptr;
  }
}

Digest layout_of(const graph::Access& read, const Dims& axis_ranks, const Dims& choices) {
  const graph::View& view = read.view;
  return Digest::of(
      fmt::format("{} {} {} {} {}", name_of(view.dtype), view.shape, view.strides, axis_ranks, choices));
}

}  // namespace pumice::cpu
