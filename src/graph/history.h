#pragma once

#include <array>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/node.h"

namespace pumice::graph {

struct Touch {
  const Storage* storage;
  ByteRange range;
  bool writes;
};

inline Touch touch_of(const Access& access) {
  return {access.view.storage.get(), access.range, access.writes};
}
std::vector<Touch> touches_of(std::span<const Node> nodes);

/// Remembers when each stretch of a storage was read and written. Times may be noted in any order, and no
/// call visits more than a logarithm of what has been noted, however the stretches overlap.
class History {
 public:
  /// The other calls take only touches that are among `all`.
  explicit History(std::span<const Touch> all);

  void note(const Touch& touch, size_t time);
  /// The last time before `end` of a touch that cannot swap with this one.
  std::optional<size_t> last_conflict(const Touch& touch, size_t end = SIZE_MAX) const;

 private:
  /// Two ranges overlap just if one holds the other's first byte. So each storage has a segment tree over the
  /// first bytes, whose cells list the touches that begin among their leaves, and those that cover them all.
  struct Tree {
    /// In order. Those of reads, and then those of writes.
    using Times = std::array<std::vector<size_t>, 2>;

    /// Calls `at_start` with the cells above the first byte of `range`, and `within` with those that make it
    /// up.
    template <class AtStart, class Within>
    void visit(ByteRange range, AtStart at_start, Within within) const;

    std::vector<int64_t> leaves;
    std::vector<Times> beginning;
    std::vector<Times> covering;
  };

  std::unordered_map<const Storage*, Tree> trees_;
};

}  // namespace pumice::graph
