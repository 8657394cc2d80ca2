#include "device/guard.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "bridge.h"
#include "device/autograd_threads.h"
#include "devices/devices.h"

namespace pumice::pytorch {
namespace {

thread_local c10::DeviceIndex current = 0;
thread_local std::array<c10::StreamId, std::numeric_limits<c10::DeviceIndex>::max() + 1> current_streams{};

c10::Device resolved(c10::Device device) {
  return device.has_index() ? device : c10::Device(kDeviceType, current);
}

struct Event {
  runtime::Stream* stream;
  runtime::Event point;
};

Event& event_at(void* handle) { return *static_cast<Event*>(handle); }

/// Devices, streams and events. All of a device's streams are names for its one ordered queue, so work
/// on one device never has to wait for an event.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kDeviceType; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count(); }
  c10::Device getDevice() const override { return {kDeviceType, current}; }
  void setDevice(c10::Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override { current = resolved(device).index(); }
  c10::Device exchangeDevice(c10::Device device) const override {
    return {kDeviceType, std::exchange(current, resolved(device).index())};
  }
  void synchronizeDevice(c10::DeviceIndex index) const override {
    with_torch_errors([&] { devices::stream(index < 0 ? current : index).synchronize(); });
  }

  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::UNSAFE, resolved(device), current_streams.at(resolved(device).index()));
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, resolved(device));
  }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    static std::atomic<c10::StreamId> last = 0;
    return c10::Stream(c10::Stream::UNSAFE, resolved(device), ++last);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*high_priority*/) const override {
    return getNewStream(device, 0);
  }
  c10::Stream exchangeStream(c10::Stream next) const override {
    // Autograd does this for each node that it runs.
    note_autograd_thread(next.device_index());
    const c10::StreamId previous = std::exchange(current_streams.at(next.device_index()), next.id());
    return c10::Stream(c10::Stream::UNSAFE, next.device(), previous);
  }
  bool queryStream(const c10::Stream& name) const override {
    runtime::Stream& queue = devices::stream(name.device_index());
    return with_torch_errors([&] { return queue.has_completed(queue.record_event()); });
  }
  void synchronizeStream(const c10::Stream& name) const override { synchronizeDevice(name.device_index()); }

  void record(void** handle, const c10::Stream& name, c10::DeviceIndex /*device*/,
              c10::EventFlag flag) const override {
    runtime::Stream& queue = devices::stream(name.device_index());
    // The flag is BACKEND_DEFAULT in torch 2.13, and the bit TIMING in 2.16.
    const bool timed = (static_cast<int>(flag) & 1) != 0;
    Event event{&queue, with_torch_errors([&] { return queue.record_event(timed); })};
    if (*handle == nullptr) *handle = new Event;
    event_at(*handle) = std::move(event);
  }
  void destroyEvent(void* handle, c10::DeviceIndex /*device*/) const noexcept override {
    delete static_cast<Event*>(handle);
  }
  void block(void* handle, const c10::Stream& name) const override {
    if (handle != nullptr && event_at(handle).stream != &devices::stream(name.device_index()))
      synchronizeEvent(handle);
  }
  bool queryEvent(void* handle) const override {
    return handle == nullptr || event_at(handle).stream->has_completed(event_at(handle).point);
  }
  void synchronizeEvent(void* handle) const override {
    if (handle != nullptr) with_torch_errors([&] { event_at(handle).stream->wait(event_at(handle).point); });
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*device*/) const override {
    TORCH_CHECK_VALUE(start != nullptr && end != nullptr,
                      "Both events must be recorded before calculating elapsed time.");
    return event_at(start).stream->milliseconds_between(event_at(start).point, event_at(end).point);
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

}  // namespace

c10::DeviceIndex current_device() { return current; }

c10::DeviceIndex device_count() noexcept {
  try {
    return static_cast<c10::DeviceIndex>(devices::in_use().size());
  } catch (const std::exception&) {
    return 0;
  }
}

}  // namespace pumice::pytorch
