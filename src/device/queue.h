#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "device/commands.h"

namespace pumice::device {

struct Block;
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

  /// Where to record a kernel that takes as long as `work` multiply-adds. If the batch could then wake the
  /// driver's watchdog, it is submitted first. `name` is for the report of a lost device, and must be kept
  /// alive.
  Commands commands_for(std::string_view name, int64_t work);
  /// Where to record what takes no time.
  Commands commands();
  /// It may span several submits.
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

  void expect(int64_t work);

  const Device& device_;
  std::unique_ptr<State> state_;
};

}  // namespace pumice::device
