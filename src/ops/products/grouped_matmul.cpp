#include "ops/products/grouped_matmul.h"

#include <bit>

#include "base/check.h"
#include "ops/indexing/indexing.h"
#include "ops/products/matmul.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {
namespace {

constexpr std::string_view kGrouped = "grouped_mm";

/// The dimension that groups share, cut into tiles that each lie in one group. There are enough for any
/// groups, so the products' shapes are known. Some tiles are ragged, and some empty.
class Tiles {
 public:
  Tiles(Stream& stream, const View& ends, int64_t total, int64_t length)
      : length_(length),
        // Only a longer tile can be left ragged.
        spare_(length > 1 ? 1 : 0),
        table_(empty(stream, DType::I32, {3, total / length + spare_ * ends.shape[0]})) {
    const auto end_at = [&](Expression& at, const View& view, const graph::Reach& reach = {}) {
      return min(max(at.read(view, reach), 0), at.argument(total, DType::I32));
    };
    const auto first_tile = [&](Expression& at, Value group, Value start) {
      return start / at.argument(length, DType::I32) + group * spare_;
    };
    const auto is_past = [&](Expression& at) {
      const Value next = at.coordinate(1) + 1;
      at.yield((first_tile(at, next, end_at(at, ends)) <= at.coordinate(0)).to(DType::I32));
    };
    const auto describe = [&](Expression& at) {
      const Value passed = at.given(0, DType::I32);
      const Value group = min(passed, at.argument(ends.shape[0] - 1, DType::I32));
      const Value start = end_at(at, ends.select(0, 0), {group > 0, (group - 1) * at.stride(ends, 0)});
      const Value end = end_at(at, ends.select(0, 0), {group == passed, group * at.stride(ends, 0)});
      const Value first =
          start + (at.coordinate(0) - first_tile(at, group, start)) * at.argument(length, DType::I32);
      for (int64_t number = 0; const Value value : {group, first, end})
        at.write(table_.select(0, number++).repeat(1, 1), value);
    };
    reduce(stream,
           {kGrouped, View::positions({count(), ends.shape[0]}), {1}, {Reducer::Sum}, is_past, describe});
  }

  int64_t count() const { return table_.shape[1]; }
  int64_t length() const { return length_; }
  /// As (tile, 1, 1).
  View groups() const { return column(0); }

  // These are for ports of three dimensions, with the tiles first.

  /// Reads the matrix of `matrices` for the tile's group.
  Value read_own(Expression& at, const View& matrices) const {
    return at.read(matrices.select(0, 0), {.shift = at.read(groups()) * at.stride(matrices, 0)});
  }
  /// The first tile of `whole`, whose dimension `dim` is shared out, and how to reach the current one.
  std::pair<View, graph::Reach> tile_of(Expression& at, const View& whole, int dim) const {
    const Value first = at.read(column(1));
    const Value place = first + at.coordinate(dim + 1);
    return {whole.slice(dim, 0, length_),
            {(place >= 0) & (place < at.read(column(2))), first * at.stride(whole, dim)}};
  }
  Value read(Expression& at, const View& whole, int dim) const {
    const auto [view, reach] = tile_of(at, whole, dim);
    return at.read(view, reach);
  }
  void write(Expression& at, const View& whole, Value value) const {
    const auto [view, reach] = tile_of(at, whole, 0);
    at.write(view, value, reach);
  }

 private:
  View column(int64_t number) const { return table_.select(0, number).repeat(1, 1).repeat(2, 1); }

  int64_t length_;
  int64_t spare_;
  /// For each tile: its group, its first place, and the end of its group.
  View table_;
};

/// The tiles then hold at most twice what the groups do.
int64_t tile_length(int64_t total, int64_t groups) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(total / groups, 1))));
}

void multiply_rows(Stream& stream, const View& out, const View& a, const View& b, const View& ends) {
  const int64_t k = b.shape[1];
  const int64_t n = b.shape[2];
  const int64_t length = std::min<int64_t>(tile_length(a.shape[0], b.shape[0]), 256);
  const Tiles tiles(stream, ends, a.shape[0], length);
  if (length > 1) {
    return contract(stream, {kGrouped,
                             a.dtype,
                             {{tiles.count(), length, k}, {0}, {1}, {2}},
                             [&](Expression& at) { return tiles.read(at, a, 0); },
                             {{tiles.count(), k, n}, {0}, {2}, {1}},
                             [&](Expression& at) { return tiles.read_own(at, b); },
                             {{tiles.count(), length, n}, {0}, {1}, {2}},
                             [&](Expression& at, Value sum) { tiles.write(at, out, sum); }});
  }
  // Each row is a vector times its own matrix, as (row, k, n).
  const View like = b.select(0, 0).repeat(0, tiles.count());
  reduce(stream, {kGrouped,
                  like,
                  {1},
                  {Reducer::Sum},
                  [&](Expression& at) {
                    const Value first = at.read(a.repeat(2, 1));
                    at.yield(first * tiles.read_own(at, b));
                  },
                  [&](Expression& at) { tiles.write(at, out, at.given(0, a.dtype)); }});
}

/// Each tile of k has a product, and each group adds up those of its tiles.
void multiply_along_depth(Stream& stream, const View& out, const View& a, const View& b, const View& ends) {
  const int64_t groups = out.shape[0];
  const Tiles tiles(stream, ends, b.shape[0], tile_length(b.shape[0], groups));
  const View products = empty(stream, arithmetic_type(out.dtype), {tiles.count(), a.shape[0], b.shape[1]});
  contract(stream, {kGrouped,
                    a.dtype,
                    {{tiles.count(), a.shape[0], tiles.length()}, {0}, {1}, {2}},
                    [&](Expression& at) { return tiles.read(at, a, 1); },
                    {{tiles.count(), tiles.length(), b.shape[1]}, {0}, {2}, {1}},
                    [&](Expression& at) { return tiles.read(at, b, 0); },
                    {products.shape, {0}, {1}, {2}},
                    [&](Expression& at, Value sum) { at.write(products, sum); }});
  const View sums = empty(stream, products.dtype, out.shape);
  fill(stream, sums, 0);
  const Subscript group{tiles.groups(), groups, sums.strides[0]};
  scatter(stream, kGrouped, sums.select(0, 0).expand(products.shape), products, {&group, 1}, Combine::Add);
  copy(stream, out, sums);
}

}  // namespace

void grouped_matmul(Stream& stream, const View& out, const View& a, const View& b, const View& ends) {
  if (std::min(a.rank(), b.rank()) != 2 || std::max(a.rank(), b.rank()) > 3 ||
      a.shape.back() != b.shape[b.rank() - 2])
    fail("{}: shapes {} and {} cannot be multiplied", kGrouped, to_string(a.shape), to_string(b.shape));
  require(a.dtype == b.dtype, "{}: expected both operands to have the same dtype, but got {} and {}",
          kGrouped, name_of(a.dtype), name_of(b.dtype));
  require(ends.dtype == DType::I32 && ends.rank() == 1, "{}: expected the offsets to be a vector of int32",
          kGrouped);
  const bool shares_depth = a.rank() == b.rank();
  const Dims matrix{a.shape[a.rank() - 2], b.shape.back()};
  require_shape(kGrouped, "the output", out, shares_depth ? ends.shape + matrix : matrix);
  if (!shares_depth) require_shape(kGrouped, "the offsets", ends, (a.rank() == 3 ? a : b).shape.slice(0, 1));
  if (out.numel() == 0 || ends.numel() == 0) return;
  if (a.shape.back() == 0) return fill(stream, out, 0);
  if (shares_depth) return multiply_along_depth(stream, out, a, b, ends);
  if (b.rank() == 3) return multiply_rows(stream, out, a, b, ends);
  multiply_rows(stream, out.transpose(0, 1), b.transpose(0, 1), a.transpose(1, 2), ends);
}

}  // namespace pumice::ops
