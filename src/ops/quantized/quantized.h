#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ops/map.h"

namespace pumice::ops {

/// Some of the bits of each element's code. A block's bytes come in runs. A run's lowest fields belong to
/// neighbouring elements, its next fields to the elements after those, and so on.
struct BitPlane {
  /// uint8, as (row, block, byte).
  View bytes;
  /// 1, 2, 4 or 8.
  int bits = 4;
  /// A power of two.
  int64_t run = 1;
  /// Whether a byte's fields count from its top instead.
  bool high_first = false;
};

/// The number that a code stands for, if there is no code book.
enum class Levels : uint8_t { Unsigned, Signed, Float8E4M3, Float8E5M2 };

/// An element is `scale * (level - zero_point) + offset`, in float32.
struct Affine {
  Value scale;
  std::optional<Value> zero_point;
  std::optional<Value> offset;
};

/// Reads the current group's element of a view that broadcasts to (row, the dimensions of `groups`), or the
/// element `shift` further on in the row.
using GroupReader = std::function<Value(const View& view, std::optional<Value> shift)>;

/// A matrix that is kept as codes of a few bits. quantized_formats.h describes the usual ones.
struct Quantized {
  /// The low bits first.
  std::vector<BitPlane> planes;
  Levels levels = Levels::Unsigned;
  /// The level of each code.
  std::optional<View> code_book;
  /// Is taken from every level, if they are counted.
  uint8_t zero_point = 0;
  /// A row is cut into groups of one length, which are numbered as the elements of this shape are.
  Dims groups;
  std::function<Affine(Expression&, const GroupReader&)> affine;
  /// Whether a product may round each short span of its input to int8, where that is faster.
  bool may_round_input = false;

  int64_t rows() const { return planes.front().bytes.shape[0]; }
  int64_t depth() const { return planes.front().bytes.shape.from(1).product() * 8 / planes.front().bits; }
  int64_t group_length() const { return depth() / groups.product(); }
};

/// Writes the matrix to `out`, or those of its rows that the vector `chosen` numbers.
void dequantize(Stream& stream, std::string_view name, const View& out, const Quantized& weights,
                const std::optional<View>& chosen = std::nullopt);

/// `input` (sample, k) times the transpose of `weights`, plus `bias` (row). The weights are never written
/// out. Their rows may be longer than `k`, if they were padded to whole groups.
void quantized_matmul(Stream& stream, std::string_view name, const View& out, const View& input,
                      const Quantized& weights, const std::optional<View>& bias = std::nullopt);

/// `gradient` (sample, row) times `weights`, which is the gradient of that product's input.
void quantized_matmul_gradient(Stream& stream, std::string_view name, const View& out, const View& gradient,
                               const Quantized& weights);

}  // namespace pumice::ops
