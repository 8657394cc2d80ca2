#pragma once

#include <string>
#include <vector>

#include "graph/port.h"
#include "vulkan/kernels/common/kernel_writer.h"

namespace pumice::vulkan {

/// Turns a port's flat indices into element offsets.
///
/// Offsets are linear in the coordinates, so each axis's share is worked out alone, as a `Cursor`, and
/// the shares are added with `plus`. A kernel keeps the cursors that its inner loop does not change, and
/// so pays for no division there. For a port called `x` the GLSL is:
///
///   struct x_Cursor;
///   x_Cursor x_axis0(uint index);   // and so on, for each axis
///   x_Cursor plus(x_Cursor a, x_Cursor b);
///
/// An index is a `uint64_t` instead along an axis that needs one, and so is an offset in a port that does.
///
/// Sizes and strides are arguments. Only their pattern is compiled in: which are 0 or 1, which
/// dimensions merge, and which views move together.
class Indexing {
 public:
  static constexpr int kVectorWidth = 4;

  explicit Indexing(const graph::Port& port);

  /// Of `first` and `second`, the axis along which the port's main view moves least in memory.
  int faster_axis(int first, int second) const;
  /// Whether `axis` comes in runs of `width` evenly spaced elements, which can share a cursor.
  bool has_vectors(int axis, int width = kVectorWidth) const;
  /// Whether `axis` is one run of evenly spaced elements, of any length.
  bool is_flat(int axis) const { return axes_[axis].size() == 1; }
  /// How far `access` moves between the elements of such a run.
  int64_t lane_stride(size_t access, int axis) const;
  /// Whether each run of `access` is consecutive and starts at a multiple of `width`.
  bool is_aligned(size_t access, int axis, int width = kVectorWidth) const;

  DType offset_type() const { return offset_type_; }

  /// An axis whose entry in `least_runs` is not zero gets code for any strides, and for that many runs if it
  /// has fewer. That is slower, but more ports share it.
  void write(KernelWriter& out, std::string_view name, const Dims& least_runs = {}) const;
  /// GLSL for the offset of `access` from the start of its range, given a cursor called `at`.
  std::string offset(size_t access) const;

 private:
  /// Neighbouring dimensions that every view treats as one.
  struct Run {
    int64_t size;
    std::vector<int64_t> strides;
  };

  int64_t start(size_t access) const;
  bool move_together(size_t first, size_t second) const;
  void write_axis(KernelWriter& out, std::string_view name, size_t axis, int64_t least_runs) const;

  const graph::Port& port_;
  DType offset_type_ = DType::I32;
  /// For each axis, innermost first.
  std::vector<std::vector<Run>> axes_;
  /// For each access, the first one that moves with it, which names their field of the cursor.
  std::vector<size_t> field_of_;
  std::vector<size_t> fields_;
};

/// Defines `macro` as the type of an index along `axis` of `port`, and returns that.
DType define_index(KernelWriter& out, std::string_view macro, const graph::Port& port, int axis);

}  // namespace pumice::vulkan
