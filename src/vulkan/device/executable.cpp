#include "vulkan/device/executable.h"

#include <algorithm>
#include <cstring>

namespace pumice::vulkan {
namespace {

/// The most that Vulkan promises for an axis of the grid.
constexpr int64_t kMaxGridSide = 65535;

uint64_t value_of(const Launch::Patch& patch, const backend::Bindings& bindings) {
  switch (patch.source) {
    case Launch::Patch::Source::Use: return bindings.address(patch.index);
    case Launch::Patch::Source::Scalar: return bindings.scalars[patch.index];
    case Launch::Patch::Source::FaultFlag: break;
  }
  return bindings.fault_flag;
}

}  // namespace

std::array<uint32_t, 2> grid_for(int64_t groups) {
  const int64_t height = ceil_div(groups, kMaxGridSide);
  return {static_cast<uint32_t>(ceil_div(groups, height)), static_cast<uint32_t>(height)};
}

Executable::Executable(const Device& device, const backend::Batch& batch,
                       std::shared_ptr<const PromisedPipeline> pipeline, Launch launch)
    : name_(batch.name), work_(batch.work), promised_(std::move(pipeline)), launch_(std::move(launch)) {
  preparation = {promised_, &promised_->chore};
  parts =
      std::clamp<int64_t>(ceil_div(work_, device.capabilities().most_work_in_a_submit), 1, launch_.groups);
  argument_bytes = static_cast<int64_t>(sizeof(uint32_t) * (launch_.words.size() - launch_.pushed_words));
}

void Executable::patch(const backend::Bindings& bindings, size_t first, std::span<uint32_t> words) const {
  std::copy_n(&launch_.words[first], words.size(), words.begin());
  const auto from = [&](size_t word) {
    return std::ranges::lower_bound(launch_.patches, word, {}, &Launch::Patch::word);
  };
  for (const Launch::Patch& place : std::span(from(first), from(first + words.size()))) {
    const uint64_t value = value_of(place, bindings);
    std::memcpy(&words[place.word - first], &value, place.bytes);
  }
}

void Executable::write_arguments(const backend::Bindings& bindings) const {
  const size_t count = launch_.words.size() - launch_.pushed_words;
  if (count > 0)
    patch(bindings, launch_.pushed_words, {reinterpret_cast<uint32_t*>(bindings.arguments.mapped), count});
}

void Executable::record_arguments(const Commands& commands, const backend::Bindings& bindings,
                                  const BufferRange& buffer, int64_t offset) const {
  std::array<uint32_t, 1024> space;
  for (size_t first = launch_.pushed_words; first < launch_.words.size(); first += space.size()) {
    const std::span words = std::span(space).first(std::min(space.size(), launch_.words.size() - first));
    patch(bindings, first, words);
    commands.write(buffer, offset, words);
    offset += static_cast<int64_t>(words.size_bytes());
  }
}

void Executable::dispatch(const Commands& commands, const backend::Bindings& bindings, int64_t part) const {
  std::array<uint32_t, kPushConstantWords> space;
  const std::span pushed = std::span(space).first(launch_.pushed_words);
  patch(bindings, 0, pushed);
  std::memcpy(pushed.data(), &bindings.arguments.address, sizeof bindings.arguments.address);
  const int64_t first = launch_.groups * part / parts;
  const int64_t end = launch_.groups * (part + 1) / parts;
  pushed[Launch::kGroupRangeWord] = static_cast<uint32_t>(first);
  pushed[Launch::kGroupRangeWord + 1] = static_cast<uint32_t>(end);
  commands.dispatch(*promised_->pipeline, pushed, grid_for(end - first));
}

}  // namespace pumice::vulkan
