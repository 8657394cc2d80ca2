#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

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
/// them, even across submits.
///
/// `completed`, `wait` and `milliseconds_between` may be called from any thread. The rest need one
/// caller at a time.
class Queue {
 public:
  explicit Queue(const Device& device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  void dispatch(const Pipeline& pipeline, std::span<const uint32_t> pushed, std::array<uint32_t, 2> groups);
  void copy(Location source, Location destination, int64_t bytes);
  void fill(Location destination, int64_t bytes, uint32_t word);
  void barrier();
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
  double milliseconds_between(const Timestamp& start, const Timestamp& end) const;

 private:
  struct State;

  const Device& device_;
  std::unique_ptr<State> state_;
};

}  // namespace pumice::device
