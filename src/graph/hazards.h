#pragma once

#include <map>

#include "graph/view.h"

namespace pumice::graph {

/// Remembers the addresses touched since the last barrier, to tell when the next one is needed.
class HazardTracker {
 public:
  /// Whether this access could race with one that no barrier separates from it.
  bool conflicts(ByteRange range, bool writes) const {
    return written_.overlaps(range) || (writes && read_.overlaps(range));
  }
  void note(ByteRange range, bool writes) { (writes ? written_ : read_).insert(range); }
  void note_barrier() { *this = {}; }
  /// An endless run of independent commands must not grow the tracker without bound.
  bool is_crowded() const { return read_.size() + written_.size() > 4096; }

 private:
  class RangeSet {
   public:
    bool overlaps(ByteRange range) const;
    void insert(ByteRange range);
    size_t size() const { return begin_by_end_.size(); }

   private:
    /// Disjoint ranges.
    std::map<int64_t, int64_t> begin_by_end_;
  };

  RangeSet read_;
  RangeSet written_;
};

/// Remembers the addresses that each unfinished batch of one queue touches, to tell another queue which of
/// them it has to wait for. Batches are numbered from 1.
class BatchHazards {
 public:
  /// The last batch that this access could race with, or 0.
  uint64_t last_conflict(ByteRange range, bool writes) const;
  void note(uint64_t batch, ByteRange range, bool writes) { batches_[batch].note(range, writes); }
  void note_finished(uint64_t batch) { batches_.erase(batches_.begin(), batches_.upper_bound(batch)); }

 private:
  std::map<uint64_t, HazardTracker> batches_;
};

}  // namespace pumice::graph
