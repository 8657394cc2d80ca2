// Cuppen's divide and conquer. The matrix is torn into blocks, Jacobi's method solves those, and each level
// of merges joins neighbours by the eigensystem of a diagonal matrix plus one of rank one.

#include "ops/linear_algebra/tridiagonal.h"

#include "ops/linear_algebra/leaves.h"
#include "ops/linear_algebra/rank_one.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kDivide = "divide_and_conquer";
constexpr int64_t kLongestBlock = 32;
/// Above every eigenvalue, once no element is over 1.
constexpr int kPaddingValue = 4;

/// The blocks of all matrices, one after another.
struct Blocks {
  /// (block, number)
  View values;
  /// (block, row, number). If the eigenvectors are not wanted, the first row and the last will do.
  View rows;
};

View largest_element(Stream& stream, const View& diagonal, const View& couplings) {
  View largest = empty(stream, diagonal.dtype, {diagonal.shape[0], 1});
  const auto load = [&](Expression& at) {
    Value most = abs(at.read(couplings));
    for (const int first : {0, 1})
      most = max(most, abs(at.read(diagonal.slice(1, first, couplings.shape[1]))));
    at.yield(most);
  };
  reduce(stream, {kDivide, couplings, {1}, {Reducer::Max}, load, [&](Expression& at) {
                    at.write(largest, at.given(0, largest.dtype));
                  }});
  return largest;
}

/// `joints` has the coupling before each row, and then a zero.
Blocks solve_blocks(Stream& stream, const View& diagonal, const View& joints, int64_t length) {
  const int64_t count = diagonal.numel() / length;
  Blocks blocks{empty(stream, diagonal.dtype, {count, length}),
                empty(stream, diagonal.dtype, {count, length, length})};
  const auto load = [&](Expression& at) {
    const auto of_row = [&](const View& all, int64_t first) {
      return at.read(as_column(all.slice(0, first, count * length).split(0, count)));
    };
    const Value before = of_row(joints, 0);
    const Value after = of_row(joints, 1);
    const Value row = at.coordinate(1);
    // A merge puts back what is taken from the ends.
    const Value torn = where(row == 0, abs(before), where(row == at.extent(length - 1), abs(after), 0));
    const Value own = of_row(diagonal, 0) - torn;
    const Value offset = at.coordinate(2) - row;
    return where(offset == 0, own, where(offset == -1, before, where(offset == 1, after, 0)));
  };
  factor_leaf(stream, kDivide, Factorization::Diagonalize, {diagonal.dtype, blocks.rows.shape, load},
              writing(as_column(blocks.values)), [&](Expression& at, Value /*rotated*/) {
                at.write(blocks.rows, given_second(at, diagonal.dtype));
              });
  return blocks;
}

/// The problem whose eigensystem joins each pair of blocks.
RankOneUpdate update_between(Stream& stream, const Blocks& blocks, const View& joints) {
  const auto [pairs, rows, length] =
      std::tuple(blocks.rows.shape[0] / 2, rows_of(blocks.rows), columns_of(blocks.rows));
  const View facing_rows = reshaped(blocks.rows, {pairs, 2 * rows, length}).slice(1, rows - 1, 2);
  const View weights = computed(stream, kDivide, joints.dtype, facing_rows.shape, [&](Expression& at) {
    const Value joint = at.read(as_column(as_column(joints.slice(0, length, pairs, 2 * length))));
    const Value root = sqrt(abs(joint));
    const Value factor = where(at.coordinate(1) == 0, root, copysign(root, joint));
    return at.read(facing_rows) * factor;
  });
  return {stream, reshaped(blocks.values, {pairs, 2 * length}), reshaped(weights, {pairs, 2 * length})};
}

/// Each pair's rows, times `mixtures`: (pair, new number, old number).
View mixed_rows(Stream& stream, const Blocks& blocks, const View& mixtures, bool wants_all) {
  const int64_t pairs = mixtures.shape[0];
  const int64_t count = rows_of(blocks.rows);
  const View all = reshaped(blocks.rows, {pairs, 2 * count, columns_of(blocks.rows)});
  const View rows = wants_all ? all : all.slice(1, 0, 2, 2 * count - 1);
  const View mixed = product(stream, kDivide, rows.split(1, 2), transposed(mixtures).split(1, 2));
  return reshaped(computed(stream, kDivide, mixed.dtype, mixed.shape,
                           [&](Expression& at) { return flushed(at.read(mixed)); }),
                  {pairs, rows_of(rows), rows_of(mixtures)});
}

}  // namespace

Eigensystem tridiagonal_eigensystem(Stream& stream, const View& diagonal, const View& couplings,
                                    int64_t skipped, bool wants_vectors) {
  const int64_t matrices = diagonal.shape[0];
  const int64_t size = diagonal.shape[1];
  int64_t count = 2;
  while (ceil_div(size, count) > kLongestBlock) count *= 2;
  const int64_t length = ceil_div(size, count);

  const View scale = largest_element(stream, diagonal, couplings);
  const auto padded = [&](const View& source, int64_t first, int padding) {
    View all = empty(stream, source.dtype, {matrices * count * length + first});
    fill(stream, all, padding);
    const View place = all.slice(0, first, matrices * count * length).split(0, matrices);
    map(stream, kDivide, first_columns(place, source.shape[1]), [&](Expression& at) {
      const Value largest = at.read(scale);
      return at.read(source) / where(largest == 0, 1, largest);
    });
    return all;
  };
  const View joints = padded(couplings, 1, 0);
  Blocks blocks = solve_blocks(stream, padded(diagonal, 0, kPaddingValue), joints, length);
  for (; count > 2; count /= 2) {
    const RankOneUpdate update = update_between(stream, blocks, joints);
    blocks = {update.values(),
              mixed_rows(stream, blocks, update.vectors(0, update.values().shape[1]), wants_vectors)};
  }

  const RankOneUpdate last = update_between(stream, blocks, joints);
  const View wanted = last.values().slice(1, skipped, size - skipped);
  Eigensystem system{computed(stream, kDivide, wanted.dtype, wanted.shape, [&](Expression& at) {
    const Value value = at.read(wanted);
    return value * at.read(scale);
  })};
  if (wants_vectors)
    system.vectors =
        first_rows(mixed_rows(stream, blocks, last.vectors(skipped, size - skipped), true), size);
  return system;
}

}  // namespace pumice::ops::linalg
