#include "device/storage.h"

#include <c10/core/CachingDeviceAllocator.h>

#include "bridge.h"
#include "device/guard.h"
#include "devices/devices.h"

namespace pumice::pytorch {
namespace {

/// The bytes that PyTorch's own storages hold on one device.
struct Usage {
  std::atomic<int64_t> now;
  std::atomic<int64_t> peak;
};

Usage& usage_of(int device) {
  static std::array<Usage, std::numeric_limits<c10::DeviceIndex>::max() + 1> usages;
  return usages.at(device);
}

void release(void* address) {
  const auto [storage, device] = runtime::retire_address(address);
  usage_of(device).now -= storage->bytes;
}

class Allocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const c10::DeviceIndex device = current_device();
    graph::StorageRef storage =
        with_torch_errors([&] { return stream().allocate(static_cast<int64_t>(bytes)); });
    Usage& usage = usage_of(device);
    usage.peak = std::max(usage.peak.load(), usage.now += storage->bytes);
    void* const address = runtime::invent_address({std::move(storage), device});
    return {address, address, release, {kDeviceType, device}};
  }

  void copy_data(void* destination, const void* source, size_t bytes) const override {
    const runtime::Place from = runtime::place_at(source);
    const runtime::Place to = runtime::place_at(destination);
    const graph::ByteRange range{from.offset, from.offset + static_cast<int64_t>(bytes)};
    with_torch_errors(
        [&] { stream().enqueue(graph::make_transfer(from.storage, range, to.storage, to.offset)); });
  }

  bool initialized() override { return device_count() > 0; }
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}

  void emptyCache(c10::MempoolId_t /*pool*/) override {
    for (int device = 0; device < device_count(); ++device) {
      if (runtime::Stream* open = devices::open_stream(device))
        with_torch_errors([&] { open->release_cached_memory(); });
    }
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    constexpr auto kAll = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[kAll].current = usage_of(device).now;
    stats.allocated_bytes[kAll].peak = usage_of(device).peak;
    if (const runtime::Stream* open = devices::open_stream(device))
      stats.reserved_bytes[kAll].current = open->reserved_bytes();
    return stats;
  }
  void resetAccumulatedStats(c10::DeviceIndex /*device*/) override {}
  void resetPeakStats(c10::DeviceIndex device) override {
    usage_of(device).peak = usage_of(device).now.load();
  }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override {
    const int64_t total = devices::stream(device).budget().device;
    return {std::max<int64_t>(total - usage_of(device).now, 0), total};
  }
};

Allocator allocator;
REGISTER_ALLOCATOR(kDeviceType, &allocator)

}  // namespace

c10::Allocator* device_allocator() { return &allocator; }

runtime::Place place_of(const at::TensorBase& tensor) {
  runtime::Place place = runtime::place_at(tensor.storage().data());
  place.offset += tensor.storage_offset() * tensor.element_size();
  return place;
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::DeviceGuard guard(storage.device());
  c10::DataPtr fresh = allocator.allocate(bytes);
  allocator.copy_data(fresh.get(), storage.data(), std::min(storage.nbytes(), bytes));
  storage.set_data_ptr_noswap(std::move(fresh));
  storage.set_nbytes(bytes);
}

}  // namespace pumice::pytorch
