#pragma once

#include <map>
#include <vector>

#include "base/digest.h"
#include "graph/node.h"

namespace pumice::graph {

/// A stretch of the stream, split into its structure, which decides the plan, and the storages, offsets and
/// scalars that a plan is bound to.
///
/// Each Argument instruction's `immediate` becomes its position in `scalars`. A range that is less than its
/// storage is a **part**, and the structure holds only its alignment and, if the storage is written, which
/// other parts it overlaps. So neither a new learning rate nor the next slice of a sequence needs a new plan.
class Window {
 public:
  struct Slot {
    StorageRef storage;
    /// Whether anything outside the window can still read it.
    bool outlives;
  };

  /// The part number that stands for all of any storage.
  static constexpr size_t kWhole = 0;

  explicit Window(std::vector<Node> stretch);

  /// `storage` must be one of this window's, and no later window may have held it.
  bool outlives(const Storage* storage) const { return slots[storage->slot_hint].outlives; }
  /// `range` must be that of one of the slot's accesses.
  size_t part_of(size_t slot, ByteRange range) const;

  std::vector<Node> nodes;
  /// In order of first use. A plan knows storages by this position alone.
  std::vector<Slot> slots;
  /// For each part, the last aligned byte of its storage that is not past its beginning.
  std::vector<int64_t> origins{0};
  std::vector<uint64_t> scalars;
  /// Equal for windows that one plan can serve.
  Digest key;

 private:
  struct Part {
    size_t slot;
    int64_t begin;
    int64_t end;

    auto operator<=>(const Part&) const = default;
  };

  bool is_whole(size_t slot, ByteRange range) const { return range.size() == slots[slot].storage->bytes; }
  size_t add_part(size_t slot, ByteRange range);
  /// For each part of a written storage: its number, and the ranks of its ends among those of all such parts.
  std::vector<std::array<size_t, 3>> arrangement(const std::vector<bool>& is_written) const;

  std::map<Part, size_t> parts_;
};

}  // namespace pumice::graph
