#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "backend/block.h"
#include "backend/executable.h"

namespace pumice::backend {

/// Numbers a queue's submits from 1. They finish in order.
using Ticket = uint64_t;

inline constexpr int64_t kCopyAlignment = 4;

/// A reading of the device's clock, which is there once its batch has completed.
struct Timestamp {
  virtual ~Timestamp() = default;
};

/// Records commands and submits them in batches. Unless the device `runs_in_order`, commands may overlap if
/// no barrier separates them, even across submits. Once the device is lost, submitting and waiting throw
/// DeviceError.
///
/// Recording a command may submit those before it, but leaves its own end in the batch that is `recording`.
///
/// `completed`, the waits and `milliseconds_between` may be called from any thread. The rest need one
/// caller at a time, over all the queues of a device.
class Queue {
 public:
  /// A Transfer queue only copies. It runs on the device's copy engine, if there is one.
  enum class Role : uint8_t { Compute, Transfer };

  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// Parts are recorded in order, with the same bindings. The caller keeps `executable` alive.
  virtual void run(const Executable& executable, const Bindings& bindings, int64_t part) = 0;
  /// The two do not overlap. It may be very slow unless their offsets are equal modulo `kCopyAlignment`.
  virtual void copy(Location source, Location destination, int64_t bytes) = 0;
  /// The offset and `bytes` are multiples of four.
  virtual void fill(Location destination, int64_t bytes, uint32_t word) = 0;
  /// Orders all commands before it against all after it. Never called if the device `runs_in_order`.
  virtual void barrier() = 0;
  /// Makes the commands from here on wait for `ticket` of `other`, which has been submitted, or is 0. They
  /// always name the same other queue.
  virtual void follow(const Queue& other, Ticket ticket) = 0;
  /// Notes when the commands before it finish. Throws Unsupported if there is no clock.
  virtual std::shared_ptr<const Timestamp> timestamp() = 0;
  /// Holds `resource` until the batch that is being recorded has run.
  virtual void keep_alive(std::shared_ptr<const void> resource) = 0;

  /// The ticket that the commands being recorded will get.
  Ticket recording() const { return submitted_ + 1; }
  /// Submits what was recorded, if anything, and gives the latest ticket. Once that completes, the
  /// host sees all that was written.
  virtual Ticket submit() = 0;
  virtual Ticket completed() const = 0;
  void wait(Ticket ticket) const;
  /// Like `wait`, but it may throw Interrupted, so no lock may be held.
  void wait_interruptibly(Ticket ticket) const;
  /// Waits for whatever still runs, even on a lost device, so that what it uses can be destroyed.
  virtual void settle() const noexcept = 0;
  virtual double milliseconds_between(const Timestamp& start, const Timestamp& end) const = 0;
  /// On a device that `survives_fork`, the child calls this before anything else. The parent had settled.
  virtual void resume_after_fork() {}

 protected:
  /// Whether `ticket`, which has been submitted, completed in time.
  virtual bool wait_for(Ticket ticket, std::chrono::nanoseconds patience) const = 0;

  /// The latest ticket, which `submit` advances.
  Ticket submitted_ = 0;
};

}  // namespace pumice::backend
