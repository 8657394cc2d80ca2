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
  for (const std::shared_ptr<const Chore>& chore : chores_)
    outcomes_[chore.get()] = tasks_.emplace_back([&chore] { chore->run(); }).get_future();
  const size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  while (hands_.size() < std::min(chores_.size(), cores)) {
    hands_.emplace_back(std::async(std::launch::async, [this] {
      for (size_t index = next_++; index < tasks_.size(); index = next_++) tasks_[index]();
    }));
  }
}

void Crew::wait_interruptibly(const Chore& chore) const {
  const std::shared_future<void>& outcome = outcomes_.at(&chore);
  while (outcome.wait_for(kInterruptionPeriod) != std::future_status::ready) allow_interruption();
  outcome.get();
}

void Crew::wait_interruptibly() const {
  for (const std::shared_ptr<const Chore>& chore : chores_) wait_interruptibly(*chore);
}

}  // namespace pumice
