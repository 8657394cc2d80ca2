#pragma once

#include <cstdint>
#include <vector>

#include "backend/kernel.h"
#include "graph/port.h"

namespace pumice::cpu {

class PackedForms;
class Workers;

/// What a kernel asks to be told at each run. It refers to each by the number that it is given here.
struct Signature {
  size_t add(const graph::Access& access) { return add({access.view.storage, access.range, access.writes}); }
  size_t add(backend::Use use) {
    uses.push_back(std::move(use));
    return uses.size() - 1;
  }
  /// Memory for all of the kernel's threads, which the plan provides.
  size_t add_scratch(int64_t bytes) {
    return add({std::make_shared<graph::Storage>(bytes), {0, bytes}, true});
  }
  size_t add_scalar(size_t position_in_window) {
    scalars.push_back(position_in_window);
    return scalars.size() - 1;
  }

  std::vector<backend::Use> uses;
  std::vector<size_t> scalars;
  /// The use whose packed forms it would like to keep.
  std::optional<size_t> weights;
};

/// One run of a kernel.
struct Launch {
  template <class T = std::byte>
  T* at(size_t use) const {
    return reinterpret_cast<T*>(addresses[use]);  // NOLINT(performance-no-int-to-ptr)
  }

  /// Where the range of each use begins.
  const int64_t* addresses;
  const int64_t* scalars;
  int64_t fault_flag;
  /// Those of the weights, or null.
  PackedForms* packed_forms;
  Workers& workers;
};

/// The code for one node. It never changes, and holds no storage.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const Launch& launch) const = 0;
};

/// What kernels are made for. It decides how they divide their work, but never the order of a sum.
struct Processor {
  int threads;
  /// Of the second level, for one core.
  int64_t cache_bytes;
};

/// From `begin` up to but not including `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 1;

  static Range only(int64_t index) { return {index, index + 1}; }
  int64_t size() const { return end - begin; }
  /// Piece number `index`, if it is cut into pieces of `length`.
  Range piece(int64_t index, int64_t length) const { return from(begin + index * length, length); }
  Range from(int64_t first, int64_t length) const { return {first, std::min(first + length, end)}; }
  bool operator==(const Range&) const = default;
};

/// The least multiple of `granule` that cuts `total` into as few pieces as a length of `most` does.
constexpr int64_t even_length(int64_t total, int64_t most, int64_t granule = 1) {
  const int64_t longest = std::max(most / granule, int64_t{1}) * granule;
  return total <= 0 ? granule : round_up(ceil_div(total, ceil_div(total, longest)), granule);
}

}  // namespace pumice::cpu
