#include "ops/linear_algebra/qr.h"

#include "base/check.h"
#include "ops/linear_algebra/leaves.h"
#include "ops/linear_algebra/triangular.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kQr = "qr";
constexpr std::string_view kReflect = "reflect";

int64_t count_of(const Reflectors& q) { return q.factors.shape.back(); }

void require_reflectors(const Reflectors& q, const View& out) {
  require_matrices(kReflect, q.packed);
  if (q.factors.rank() + 1 != q.packed.rank() || count_of(q) > steps_of(q.packed) ||
      rows_of(q.packed) != rows_of(out)) {
    fail("{}: reflectors of shape {}, with factors of shape {}, do not apply to shape {}", kReflect,
         to_string(q.packed.shape), to_string(q.factors.shape), to_string(out.shape));
  }
  require_shape(kReflect, "the factors", q.factors, batch_of(q.packed) + Dims{count_of(q)});
}

void reflect_leaf(Stream& stream, const View& out, const Reflectors& q, const Load& b, bool is_adjoint) {
  const View vectors = first_columns(q.packed, count_of(q));
  const auto load = [&](Expression& at) {
    const Value factor = at.read(as_row(q.factors));
    return where(row_in(at, out) == column_in(at, out), is_adjoint ? conj(factor) : factor, at.read(vectors));
  };
  apply_to_leaf(stream, kReflect, is_adjoint ? Factorization::Reflect : Factorization::ReflectBackwards,
                {out.dtype, out.shape, b}, {vectors.dtype, vectors.shape, load}, writing(out));
}

int64_t block_length(const Stream& stream) { return 2 * leaf_side(stream); }

/// Applies the block of reflectors from `first` on, in place. With `V` for their vectors and `F` for their
/// factors, their product is `1 - V T⁻¹ F V*`, where `T` is the unit upper triangle of `F V* V`.
void reflect_block(Stream& stream, const View& target, const Reflectors& q, int64_t first, bool is_adjoint) {
  const int64_t count = std::min(block_length(stream), count_of(q) - first);
  const View packed = first_columns(past_corner(q.packed, first), count);
  const View vectors = empty(stream, packed.dtype, packed.shape);
  const View weighted = empty(stream, packed.dtype, packed.shape);
  for_each(stream, kReflect, vectors, [&](Expression& at) {
    const Value depth = row_in(at, packed) - column_in(at, packed);
    const Value element = where(depth > 0, at.read(packed), depth == 0);
    const Value factor = at.read(as_row(first_columns(columns_from(q.factors, first), count)));
    at.write(vectors, element);
    at.write(weighted, conj(element) * (is_adjoint ? conj(factor) : factor));
  });
  const View rows = rows_from(target, first);
  const Triangle overlaps{product(stream, kReflect, transposed(weighted), vectors), !is_adjoint, true};
  const View shares =
      solved(stream, kReflect, overlaps, product(stream, kReflect, transposed(weighted), rows));
  add_product(stream, kReflect, rows, rows, -1, vectors, shares);
}

/// Reads all of `a` before it writes `out.packed`.
void triangulate(Stream& stream, const Reflectors& out, const View& a) {
  const int64_t rows = rows_of(a);
  const int64_t columns = columns_of(a);
  if (a.numel() == 0) return;
  if (columns <= leaf_columns(stream, rows))
    return factor_leaf(stream, kQr, Factorization::Householder, a, writing(as_column(out.factors)),
                       writing(out.packed));

  const int64_t half = std::min(first_half(columns), rows);
  const Reflectors left{empty_matrices(stream, a, rows, half), first_columns(out.factors, half)};
  triangulate(stream, left, first_columns(a, half));
  const View right = empty_matrices(stream, a, rows, columns - half);
  reflect(stream, right, left, columns_from(a, half), /*is_adjoint=*/true);
  copy(stream, first_columns(out.packed, half), left.packed);
  copy(stream, first_rows(columns_from(out.packed, half), half), first_rows(right, half));
  triangulate(stream, {past_corner(out.packed, half), columns_from(out.factors, half)},
              rows_from(right, half));
}

}  // namespace

void qr(Stream& stream, const Reflectors& out, const View& a) {
  require_matrices(kQr, a);
  require_shape(kQr, "the output", out.packed, a.shape);
  require_shape(kQr, "the factors", out.factors, diagonal_of(a).shape);
  triangulate(stream, out, a);
}

Reflectors qr(Stream& stream, const View& a) {
  require_matrices(kQr, a);
  Reflectors out{empty(stream, a.dtype, a.shape), empty(stream, a.dtype, diagonal_of(a).shape)};
  triangulate(stream, out, a);
  return out;
}

void reflect(Stream& stream, const View& out, const Reflectors& q, const View& b, bool is_adjoint) {
  require_reflectors(q, out);
  if (count_of(q) == 0 || out.numel() == 0) return copy(stream, out, b);
  if (rows_of(out) <= leaf_side(stream)) return reflect_leaf(stream, out, q, reading(b), is_adjoint);

  const Reflectors kept{apart_from(stream, out, q.packed), apart_from(stream, out, q.factors)};
  copy(stream, out, b);
  const int64_t blocks = ceil_div(count_of(q), block_length(stream));
  for (int64_t turn = 0; turn < blocks; ++turn)
    reflect_block(stream, out, kept, (is_adjoint ? turn : blocks - 1 - turn) * block_length(stream),
                  is_adjoint);
}

void expand_reflectors(Stream& stream, const View& out, const Reflectors& q) {
  require_reflectors(q, out);
  if (count_of(q) == 0 || out.numel() == 0) return fill_identity(stream, kReflect, out);
  if (rows_of(out) <= leaf_side(stream)) {
    const auto identity = [&](Expression& at) { return row_in(at, out) == column_in(at, out); };
    return reflect_leaf(stream, out, q, identity, /*is_adjoint=*/false);
  }
  const Reflectors kept{apart_from(stream, out, q.packed), apart_from(stream, out, q.factors)};
  fill_identity(stream, kReflect, out);
  // The columns before a block are still zero in its rows.
  for (int64_t first = round_down(count_of(q) - 1, block_length(stream)); first >= 0;
       first -= block_length(stream))
    reflect_block(stream, columns_from(out, first), kept, first, /*is_adjoint=*/false);
}

}  // namespace pumice::ops::linalg
