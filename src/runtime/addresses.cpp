#include "runtime/addresses.h"

#include <mutex>
#include <vector>

#include "base/check.h"

namespace pumice::runtime {
namespace {

constexpr uintptr_t kFirstAddress = uintptr_t{1} << 62;
/// Each range is this wide, which is more than any storage.
constexpr uintptr_t kRangeBytes = uintptr_t{1} << 39;

struct Ranges {
  std::mutex mutex;
  std::vector<Owned> storages;
  std::vector<size_t> vacant;
};

Ranges& ranges() {
  // Never destroyed, because tensors may be freed during exit.
  static auto* const instance = new Ranges;
  return *instance;
}

uintptr_t distance(const void* address) { return reinterpret_cast<uintptr_t>(address) - kFirstAddress; }

}  // namespace

void* invent_address(Owned owned) {
  auto& [mutex, storages, vacant] = ranges();
  const std::scoped_lock lock(mutex);
  if (vacant.empty()) {
    vacant.push_back(storages.size());
    storages.emplace_back();
  }
  const size_t range = vacant.back();
  vacant.pop_back();
  storages[range] = std::move(owned);
  return reinterpret_cast<void*>(kFirstAddress + range * kRangeBytes);  // NOLINT(performance-no-int-to-ptr)
}

Owned retire_address(const void* address) {
  auto& [mutex, storages, vacant] = ranges();
  const std::scoped_lock lock(mutex);
  return std::move(storages[vacant.emplace_back(distance(address) / kRangeBytes)]);
}

Place place_at(const void* address) {
  auto& [mutex, storages, vacant] = ranges();
  const std::scoped_lock lock(mutex);
  const size_t range = distance(address) / kRangeBytes;
  require(range < storages.size() && storages[range].storage,
          "Expected a tensor whose memory Pumice allocated, but got one at {}", address);
  return {storages[range].storage, static_cast<int64_t>(distance(address) % kRangeBytes)};
}

}  // namespace pumice::runtime
