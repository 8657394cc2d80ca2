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
  size_t size() const { return read_.size() + written_.size(); }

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

}  // namespace pumice::graph
