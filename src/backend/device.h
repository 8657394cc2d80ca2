#pragma once

#include <memory>
#include <utility>

#include "backend/block.h"
#include "backend/capabilities.h"
#include "backend/compiler.h"
#include "backend/purpose.h"
#include "backend/queue.h"

namespace pumice::backend {

/// An open device. It must outlive all that is made from it.
class Device {
 public:
  explicit Device(Capabilities capabilities) : capabilities_(std::move(capabilities)) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  const Capabilities& capabilities() const { return capabilities_; }
  const std::string& name() const { return capabilities_.name; }

  /// Throws OutOfMemory if it is refused. Thread-safe.
  virtual std::unique_ptr<Block> make_block(Purpose purpose, int64_t bytes) const = 0;
  /// Called at most once for each role, and for Transfer only when something is evicted.
  virtual std::unique_ptr<Queue> make_queue(Queue::Role role) const = 0;
  virtual std::unique_ptr<Compiler> make_compiler() const = 0;

 private:
  Capabilities capabilities_;
};

}  // namespace pumice::backend
