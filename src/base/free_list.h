#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace pumice {

/// The free stretches of a set of numbered blocks: best fit, with neighbours merged.
class FreeList {
 public:
  struct Stretch {
    int64_t block;
    int64_t offset;
    int64_t size;
  };

  std::optional<Stretch> take(int64_t size);
  void give(Stretch stretch);
  /// Forgets a block of `size` bytes if all of it is free, and says whether it did.
  bool remove_if_whole(int64_t block, int64_t size);

 private:
  using ByPlace = std::map<std::pair<int64_t, int64_t>, int64_t>;

  void insert(const Stretch& stretch);
  void erase(ByPlace::iterator entry);
  /// Reuses the nodes of `entry`, because this runs for every tensor.
  void replace(ByPlace::iterator entry, const Stretch& stretch);

  ByPlace size_by_place_;
  /// (size, block, offset), so ties go to the oldest block and newer ones can drain.
  std::set<std::tuple<int64_t, int64_t, int64_t>> by_size_;
};

}  // namespace pumice
