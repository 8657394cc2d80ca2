#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/dims.h"
#include "base/dtype.h"

namespace pumice::graph {

/// The identity of a run of bytes. The runtime derives from it and gives it memory when a kernel
/// first needs it. Once only queued nodes refer to a storage, nobody can read it again.
struct Storage {
  explicit Storage(int64_t size) : bytes(size) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  const int64_t bytes;
  /// Its place in the window that last held it. Cheaper than a hash map, on a path that every operation
  /// takes.
  size_t slot_hint = 0;
};

using StorageRef = std::shared_ptr<Storage>;

/// The type that counts up to `extent`. Kernels keep to 32 bits where they can, because GPUs emulate 64.
DType index_type(int64_t extent);

struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  ByteRange moved_by(int64_t bytes) const { return {begin + bytes, end + bytes}; }
  bool overlaps(const ByteRange& other) const { return begin < other.end && other.begin < end; }
  bool operator==(const ByteRange&) const = default;
};

/// A strided array in a storage. Offset and strides count elements, and may be zero or negative.
///
/// With no storage, a view is the integers `offset + coordinates · strides` themselves. Transforming
/// such a view beside a real one tells a kernel where each element came from.
struct View {
  StorageRef storage;
  DType dtype = DType::F32;
  int64_t offset = 0;
  Dims shape;
  Dims strides;

  static View contiguous(StorageRef storage, DType dtype, const Dims& shape);
  /// Each element's row-major position.
  static View positions(const Dims& shape);
  /// Each element's coordinate in `dim`.
  static View coordinates(const Dims& shape, int dim);

  int rank() const { return shape.size(); }
  int64_t numel() const { return shape.product(); }
  /// From the lowest byte touched to the highest.
  ByteRange span() const;
  /// Dimensions from the largest stride to the smallest, broadcast ones first.
  Dims memory_order() const;
  /// Whether it names each element of its span once, and runs forwards.
  bool is_dense() const;
  /// Whether equal coordinates name the same element of the same storage.
  bool same_elements(const View& other) const;

  View permute(const Dims& order) const;
  View transpose(int first, int second) const;
  /// Broadcasts as NumPy does. Throws InvalidArgument if the shapes disagree.
  View expand(const Dims& target) const;
  /// Adds a dimension along which the elements repeat.
  View repeat(int dim, int64_t size) const;
  View select(int dim, int64_t index) const;
  View slice(int dim, int64_t first, int64_t count, int64_t step = 1) const;
  View flip(int dim) const;
  /// Makes `dim` two dimensions, of which the first has size `outer`.
  View split(int dim, int64_t outer) const;
  /// Of complex elements: part 0 is the real one, and 1 the imaginary.
  View part(int number) const;
  /// Likewise, with a last dimension for the two.
  View parts() const;
  /// The same elements in the same order, or nothing if no strides can express that.
  std::optional<View> reshape(const Dims& target) const;
};

}  // namespace pumice::graph
