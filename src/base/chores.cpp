#include "base/chores.h"

#include <algorithm>
#include <thread>

#include "base/interruption.h"

namespace pumice {

void Chore::run() const {
  const std::scoped_lock lock(mutex_);
  if (is_done_) return;
  work_();
  work_ = nullptr;
  is_done_ = true;
}

Crew::Crew(Chores chores) : chores_(std::move(chores)) {
  const size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  while (hands_.size() < std::min(chores_.size(), cores)) {
    hands_.emplace_back(std::async(std::launch::async, [this] {
      for (size_t index = next_++; index < chores_.size(); index = next_++) chores_[index]->run();
    }));
  }
}

void Crew::wait_interruptibly() const {
  for (const std::shared_future<void>& hand : hands_) {
    while (hand.wait_for(kInterruptionPeriod) != std::future_status::ready) allow_interruption();
    hand.get();
  }
}

}  // namespace pumice
