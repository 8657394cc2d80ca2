#pragma once

#include "cpu/engine.h"

namespace pumice::cpu {

/// Records commands for an Engine.
class Queue final : public backend::Queue {
 public:
  /// Packed weights may take `packing_room` bytes in all.
  Queue(int threads, int64_t packing_room);

  void run(const backend::Executable& executable, const backend::Bindings& bindings, int64_t part) override;
  void copy(backend::Location source, backend::Location destination, int64_t bytes) override;
  void fill(backend::Location destination, int64_t bytes, uint32_t word) override;
  void barrier() override {}
  void follow(const backend::Queue& other, backend::Ticket ticket) override;
  std::shared_ptr<const backend::Timestamp> timestamp() override;
  void keep_alive(std::shared_ptr<const void> resource) override {
    open_.resources.push_back(std::move(resource));
  }

  backend::Ticket submit() override;
  backend::Ticket completed() const override { return engine_->completed(); }
  void settle() const noexcept override { engine_->settle(); }
  double milliseconds_between(const backend::Timestamp& start, const backend::Timestamp& end) const override;
  void resume_after_fork() override;

 private:
  bool wait_for(backend::Ticket ticket, std::chrono::nanoseconds patience) const override {
    return engine_->wait_for(ticket, patience);
  }

  int threads_;
  int64_t packing_room_;
  Batch open_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace pumice::cpu
