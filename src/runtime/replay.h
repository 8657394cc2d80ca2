#pragma once

#include "graph/window.h"
#include "runtime/plan_recorder.h"
#include "runtime/residency.h"

namespace pumice::runtime {

/// One run of a plan: binds a window's storages and scalars to it, and records its steps.
class Replay final : private backend::Bindings {
 public:
  Replay(Executor& executor, Residency& residency, std::shared_ptr<const Plan> plan,
         const graph::Window& window);

  /// Records until a batch has been submitted, or says that it has recorded the last, which the caller
  /// submits. In between, the caller may wait, and read storages that the plan does not write. A batch also
  /// ends at a step that is not prepared.
  bool advance();
  /// Null, or what must be done before it can advance.
  const Chore* awaited() const;

 private:
  /// Where a slot's byte 0 is.
  struct Place {
    const graph::StorageRef* storage;
    int64_t offset;

    Buffer& buffer() const { return Buffer::of(*storage); }
    graph::ByteRange addresses(graph::ByteRange range) const {
      return range.moved_by(buffer().memory->address() + offset);
    }
    backend::Location location(graph::ByteRange range) const {
      return buffer().memory->location(offset + range.begin);
    }
  };

  // The bindings of the current step.
  int64_t address(size_t use) const override;
  std::shared_ptr<backend::Memo>* memo(size_t use) const override;

  graph::ByteRange addresses(const Plan::Use& use) const {
    return places_[use.slot].addresses(use.in_storage(origins_));
  }
  backend::Location location(const Plan::Use& use) const {
    return places_[use.slot].location(use.in_storage(origins_));
  }

  const graph::StorageRef& add_scratch(int64_t bytes);
  void prepare_memory(const Plan::Step& step);
  uint64_t foresee() const;
  void poison_new_memory(const Plan::Step& step);
  /// Records the next part of the step.
  void issue(const Plan::Step& step);
  void issue_timed(const Plan::Step& step);
  void note_accesses(const Plan::Step& step);
  void retire(const Plan::Step& step);

  Executor& executor_;
  Residency& residency_;
  backend::Queue& queue_;
  std::shared_ptr<const Plan> plan_;
  PlanRecorder recorder_;
  /// Slots past these are the plan's own.
  size_t window_slots_;
  std::span<const int64_t> origins_;

  std::atomic<int64_t> scratch_bytes_ = 0;
  std::vector<graph::StorageRef> scratch_;
  std::vector<Place> places_;
  /// The slots that hold nothing yet. Only PUMICE_POISON fills this.
  std::vector<bool> unwritten_;

  size_t step_ = 0;
  int64_t part_ = 0;
  /// Residency's number for the step.
  uint64_t clock_ = 0;
  std::vector<const Plan::Use*> homeless_;
  std::vector<const graph::StorageRef*> needed_;
};

}  // namespace pumice::runtime
