#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/alloc_cpu.h>

#include <set>

#include "bridge.h"
#include "device/generator.h"
#include "device/guard.h"
#include "device/storage.h"
#include "devices/devices.h"

namespace pumice::pytorch {
namespace {

/// An upload copies its source before it returns, so "pinned" memory is ordinary memory that says it is.
class PinnedAllocator final : public c10::Allocator {
 public:
  static PinnedAllocator& instance() {
    // Never destroyed, because tensors may be freed during exit.
    static auto* const allocator = new PinnedAllocator;
    return *allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    void* const data = c10::alloc_cpu(bytes);
    const std::scoped_lock lock(mutex_);
    allocations_.insert(data);
    return {data, data, release, at::kCPU};
  }
  void copy_data(void* destination, const void* source, size_t bytes) const override {
    default_copy_data(destination, source, bytes);
  }
  bool owns(const void* data) {
    const std::scoped_lock lock(mutex_);
    return allocations_.contains(data);
  }

 private:
  static void release(void* data) {
    const std::scoped_lock lock(instance().mutex_);
    instance().allocations_.erase(data);
    c10::free_cpu(data);
  }

  std::mutex mutex_;
  std::set<const void*> allocations_;
};

struct Hooks final : at::PrivateUse1HooksInterface {
  Hooks() { at::RegisterPrivateUse1HooksInterface(this); }

  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return device_count() > 0; }
  c10::DeviceIndex deviceCount() const override { return device_count(); }
  bool hasPrimaryContext(c10::DeviceIndex device) const override {
    return devices::open_stream(device) != nullptr;
  }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex device) const override {
    return default_generator(device);
  }
  at::Generator getNewGenerator(c10::DeviceIndex device) const override { return make_generator(device); }

  c10::Allocator* getPinnedMemoryAllocator() const override { return &PinnedAllocator::instance(); }
  bool isPinnedPtr(const void* data) const override { return PinnedAllocator::instance().owns(data); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

Hooks hooks;

}  // namespace
}  // namespace pumice::pytorch
