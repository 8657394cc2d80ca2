#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "device/device.h"

namespace pumice::device {

struct Block;
struct Pipeline;
struct Timestamp;

/// Numbers submits from 1. They finish in order.
using Ticket = uint64_t;

struct Location {
  const Block* block;
  int64_t offset;
};

/// Records commands and submits them in batches. Commands may overlap unless a barrier separates
/// them, even across submits. Once the device is lost, submitting and waiting throw DeviceError.
///
/// `completed`, the waits and `milliseconds_between` may be called from any thread. The rest need one
/// caller at a time, over all the queues of a device.
class Queue {
 public:
  /// A Transfer queue only copies. It runs on the device's copy engine, if there is one.
  enum class Role : uint8_t { Compute, Transfer };

  explicit Queue(const Device& device, Role role = Role::Compute);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  /// Announces commands that take as long as `work` multiply-adds. If the batch could then wake the
  /// driver's watchdog, it is submitted first.
  void expect(int64_t work);
  /// `name` is for the report of a lost device, and must be kept alive.
  void dispatch(std::string_view name, const Pipeline& pipeline, std::span<const uint32_t> pushed,
                std::array<uint32_t, 2> groups);
  /// Announces its own work, so it may span several submits.
  void copy(Location source, Location destination, int64_t bytes);
  void fill(Location destination, int64_t bytes, uint32_t word);
  void barrier();
  /// Makes the commands from here on wait for `ticket` of `other`, which has been submitted. They always
  /// name the same other queue.
  void follow(const Queue& other, Ticket ticket);
  /// Notes when the commands before it finish.
  std::shared_ptr<const Timestamp> timestamp();
  /// Holds `resource` until the batch that is being recorded has run.
  void keep_alive(std::shared_ptr<const void> resource);

  /// The ticket that the commands being recorded will get.
  Ticket recording() const;
  /// Submits what was recorded, if anything, and gives the latest ticket. Once that completes, the
  /// host sees all that was written.
  Ticket submit();
  Ticket completed() const;
  void wait(Ticket ticket) const;
  /// Like `wait`, but it may throw Interrupted, so no lock may be held.
  void wait_interruptibly(Ticket ticket) const;
  /// Waits for whatever still runs, even on a lost device, so that what it uses can be destroyed.
  void settle() const noexcept;
  double milliseconds_between(const Timestamp& start, const Timestamp& end) const;

 private:
  struct State;

  const Device& device_;
  std::unique_ptr<State> state_;
};

}  // namespace pumice::device
