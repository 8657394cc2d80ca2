#include "cpu/queue.h"

#include "base/counters.h"
#include "cpu/packed_forms.h"

namespace pumice::cpu {
namespace {

/// The multiply-adds that take as long as copying a byte, and as starting a kernel.
constexpr int64_t kWorkPerByte = 4;
constexpr int64_t kWorkPerKernel = 16384;

std::byte* pointer_to(backend::Location location) { return location.block->mapped + location.offset; }

}  // namespace

Queue::Queue(int threads, int64_t packing_room)
    : threads_(threads), packing_room_(packing_room), engine_(std::make_unique<Engine>(threads, 0)) {}

void Queue::run(const backend::Executable& executable, const backend::Bindings& bindings, int64_t /*part*/) {
  const auto& own = static_cast<const Executable&>(executable);
  Batch::Run run{&own, open_.words.size(), bindings.fault_flag};
  for (size_t use = 0; use < own.uses; ++use) open_.words.push_back(bindings.address(use));
  for (const size_t scalar : own.scalars)
    open_.words.push_back(static_cast<int64_t>(bindings.scalars[scalar]));
  if (auto* const memo = own.weights && packing_room_ > 0 ? bindings.memo(*own.weights) : nullptr) {
    if (!*memo) *memo = std::make_shared<PackedForms>(packing_room_);
    run.packed_forms = *memo;
  }
  open_.commands.emplace_back(std::move(run));
  open_.work += own.work + kWorkPerKernel;
  ++counters().dispatches;
}

void Queue::copy(backend::Location source, backend::Location destination, int64_t bytes) {
  open_.commands.emplace_back(Batch::Copy{pointer_to(source), pointer_to(destination), bytes});
  open_.work += bytes * kWorkPerByte;
}

void Queue::fill(backend::Location destination, int64_t bytes, uint32_t word) {
  auto* const first = reinterpret_cast<uint32_t*>(pointer_to(destination));
  open_.commands.emplace_back(Batch::Fill{{first, static_cast<size_t>(bytes) / sizeof word}, word});
  open_.work += bytes * kWorkPerByte;
}

void Queue::follow(const backend::Queue& other, backend::Ticket ticket) {
  if (other.completed() >= ticket) return;
  open_.commands.emplace_back(Batch::Follow{&other, ticket});
  // The wait may be any length, so only the engine's own thread should take it.
  open_.work = INT64_MAX / 2;
}

std::shared_ptr<const backend::Timestamp> Queue::timestamp() {
  auto stamp = std::make_shared<Timestamp>();
  open_.commands.emplace_back(stamp);
  return stamp;
}

backend::Ticket Queue::submit() {
  completed();
  if (open_.commands.empty()) return submitted_;
  engine_->submit(open_);
  ++counters().submits;
  return ++submitted_;
}

double Queue::milliseconds_between(const backend::Timestamp& start, const backend::Timestamp& end) const {
  const auto time_of = [](const backend::Timestamp& stamp) {
    return static_cast<const Timestamp&>(stamp).time;
  };
  return std::chrono::duration<double, std::milli>(time_of(end) - time_of(start)).count();
}

void Queue::resume_after_fork() {
  // The parent's engine has threads that are not here to be joined, so it is left as it is.
  std::ignore = std::exchange(engine_, std::make_unique<Engine>(threads_, submitted_)).release();
}

}  // namespace pumice::cpu
