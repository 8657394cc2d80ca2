#include "vulkan/trial_bench.h"

#include "base/check.h"
#include "vulkan/device/executable.h"
#include "vulkan/kernels/link.h"

namespace pumice::vulkan {
namespace {

constexpr int64_t kBenchBytes = 2 << 20;
/// The fault flag has the first of these, and a dispatch's arguments the second.
constexpr int64_t kPageBytes = 4096;

}  // namespace

TrialBench::TrialBench(const Device& device, ShaderCompiler& shaders)
    : device_(device),
      shaders_(shaders),
      memory_(device.make_block(backend::Purpose::Flags, kBenchBytes)),
      queue_(device, backend::Queue::Role::Compute),
      taken_(2 * kPageBytes) {
  std::fill_n(memory_->mapped, kBenchBytes, std::byte{0xff});
  fault_flag = memory_->address;
  arguments = {memory_->address + kPageBytes, memory_->mapped + kPageBytes};
}

int64_t TrialBench::place_of(const graph::StorageRef& storage) {
  const auto [place, is_new] = places_.emplace(storage, taken_);
  if (is_new) taken_ += round_up(storage->bytes, kPageBytes);
  invariant(taken_ <= kBenchBytes, "a trial fits its memory");
  return place->second;
}

std::span<std::byte> TrialBench::bytes_of(const graph::StorageRef& storage) {
  return {memory_->mapped + place_of(storage), static_cast<size_t>(storage->bytes)};
}

void TrialBench::run(const Dispatches& dispatches) {
  for (const Dispatch& dispatch : dispatches) {
    addresses_.clear();
    for (const backend::Use& use : dispatch.uses)
      addresses_.push_back(memory_->address + place_of(use.storage) + use.range.begin);
    auto [source, launch] = link(std::array{&dispatch}, device_.traits());
    const auto pipeline = shaders_.promise({"trial", std::move(source), dispatch.full_subgroups});
    pipeline->chore.run();
    const Executable executable(device_, {{&dispatch}, "trial"}, pipeline, std::move(launch));
    queue_.barrier();
    queue_.run(executable, *this, 0);
    queue_.wait(queue_.submit());
  }
}

}  // namespace pumice::vulkan
