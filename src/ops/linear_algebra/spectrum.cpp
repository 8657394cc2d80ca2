#include "ops/linear_algebra/spectrum.h"

#include <numbers>

#include "ops/elementwise/formulas.h"
#include "ops/linear_algebra/condensing.h"
#include "ops/linear_algebra/leaves.h"
#include "ops/linear_algebra/tridiagonal.h"
#include "ops/reductions/reduction.h"
#include "ops/reductions/sort.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kEigh = "eigh";
constexpr std::string_view kSvd = "svd";

/// Matrices whose largest element is near 1, so that no square overflows or vanishes.
struct Normalized {
  Normalized(Stream& stream, std::string_view name, const View& like, const Load& load)
      : units(empty(stream, real_type(like.dtype), batch_of(like) + Dims{1, 1})) {
    const auto load_size = [&](Expression& at) {
      const Value element = load(at);
      at.yield(is_complex(like.dtype) ? max(abs(element.real()), abs(element.imag())) : abs(element));
    };
    const auto store_unit = [&](Expression& at) {
      const int widest = units.dtype == DType::F64 ? 1022 : 126;
      const Value largest = at.given(0, units.dtype);
      const Value exponent = clamp(floor(log(largest) * std::numbers::log2e), -widest, widest);
      at.write(units, where(is_finite(largest), power_of_two(exponent), NAN));
    };
    reduce(stream, {name, like, {like.rank() - 2, like.rank() - 1}, {Reducer::Max}, load_size, store_unit});
    matrices = computed(stream, name, like.dtype, like.shape, [&](Expression& at) {
      const Value element = load(at);
      return element / at.read(units);
    });
  }

  /// Undoes it, for values of the normalised matrices.
  void restore(Stream& stream, std::string_view name, const View& out, const View& values) const {
    map(stream, name, out, [&](Expression& at) {
      const Value value = at.read(values);
      return value * at.read(units.select(units.rank() - 1, 0));
    });
  }

  /// The powers of two that they were divided by.
  View units;
  View matrices;
};

/// A temporary's matrices, with one dimension for the batch, and the reverse.
View in_one_batch(const View& matrices) {
  return reshaped(matrices, {batch_of(matrices).product(), rows_of(matrices), columns_of(matrices)});
}
View in_batch_of(const View& model, const View& flat) {
  return reshaped(flat, batch_of(model) + flat.shape.from(1));
}
Reflectors in_batch_of(const View& model, const Reflectors& flat) {
  return {in_batch_of(model, flat.packed), in_batch_of(model, flat.factors)};
}

/// What one of Jacobi's methods gives, sorted by its numbers.
struct Rotated {
  Rotated(Stream& stream, std::string_view name, Factorization::Method method, const View& a,
          bool wants_columns)
      : numbers(empty(stream, real_type(a.dtype), diagonal_of(a).shape)),
        order(empty(stream, DType::I32, numbers.shape)),
        columns(transposed(empty(stream, a.dtype, a.shape))),
        rotations(transposed(empty(stream, a.dtype, a.shape))) {
    const View unsorted = empty(stream, numbers.dtype, numbers.shape);
    const Store store = [&](Expression& at, Value element) {
      at.write(columns, element);
      at.write(rotations, given_second(at, a.dtype));
    };
    factor_leaf(stream, name, method, a, writing(as_column(unsorted)), wants_columns ? store : nullptr);
    sort(stream, numbers, order, unsorted, numbers.rank() - 1, method == Factorization::Orthogonalize);
  }

  Value sorted(Expression& at, const View& matrix) const {
    return read_at(at, matrix, {{kColumn, at.read(as_row(order))}});
  }

  View numbers;
  View order;
  /// These two are in the order that the method left them in.
  View columns;
  View rotations;
};

/// `out = Q b`, where `q` is for all rows but the first.
void reflect_past_first_row(Stream& stream, const View& out, const Reflectors& q, const View& b) {
  copy(stream, first_rows(out, 1), first_rows(b, 1));
  reflect(stream, rows_from(out, 1), q, rows_from(b, 1));
}

/// Gram and Schmidt's result. A singular vector is only as exact as its value is large, so with the largest
/// first, this mends the last ones, and makes up those of the values that are zero.
View orthonormalized(Stream& stream, const View& columns) {
  const Reflectors q = qr(stream, columns);
  const View basis = empty(stream, columns.dtype, columns.shape);
  expand_reflectors(stream, basis, q);
  return computed(stream, kSvd, basis.dtype, basis.shape, [&](Expression& at) {
    const Value element = at.read(basis);
    return where(at.read(as_row(diagonal_of(q.packed))).real() < 0, -element, element);
  });
}

/// These two take a normalised square temporary, and give its values.
View svd_by_rotations(Stream& stream, const std::optional<SingularVectors>& vectors, const View& a) {
  const Rotated rotated(stream, kSvd, Factorization::Orthogonalize, a, vectors.has_value());
  if (vectors) {
    const View columns = transposed(empty(stream, a.dtype, a.shape));
    map(stream, kSvd, columns, [&](Expression& at) { return rotated.sorted(at, rotated.columns); });
    copy(stream, vectors->u, orthonormalized(stream, columns));
    map(stream, kSvd, transposed(vectors->v_adjoint),
        [&](Expression& at) { return conj(rotated.sorted(at, rotated.rotations)); });
  }
  return computed(stream, kSvd, rotated.numbers.dtype, rotated.numbers.shape,
                  [&](Expression& at) { return sqrt(at.read(rotated.numbers)); });
}

/// With the staircase beside a diagonal of zeros, the eigenvalues are the singular values and their
/// negatives, and each eigenvector has a right and a left singular vector's elements in turn (Golub and
/// Kahan, 1965).
View svd_by_condensing(Stream& stream, const std::optional<SingularVectors>& vectors, const View& a) {
  const int64_t size = rows_of(a);
  const Bidiagonal condensed = bidiagonalize(stream, in_one_batch(a));
  const View zeros = empty(stream, condensed.staircase.dtype, {condensed.staircase.shape[0], 2 * size});
  fill(stream, zeros, 0);
  const Eigensystem system =
      tridiagonal_eigensystem(stream, zeros, condensed.staircase, size, vectors.has_value());
  if (vectors && system.vectors) {
    const View both = system.vectors->flip(2);
    const auto singular = [&](int first) {
      return in_batch_of(a, orthonormalized(stream, both.slice(1, first, size, 2)));
    };
    reflect(stream, vectors->u, in_batch_of(a, condensed.q), singular(1));
    reflect_past_first_row(stream, transposed(vectors->v_adjoint), in_batch_of(a, condensed.p), singular(0));
  }
  return in_batch_of(a, computed(stream, kSvd, zeros.dtype, system.values.shape,
                                 [&](Expression& at) { return max(at.read(system.values.flip(1)), 0); }));
}

View svd_of_square(Stream& stream, const std::optional<SingularVectors>& vectors, const View& a) {
  return (rows_of(a) <= leaf_side(stream) ? svd_by_rotations : svd_by_condensing)(stream, vectors, a);
}

View svd_of_tall(Stream& stream, const std::optional<SingularVectors>& vectors, const View& a) {
  const int64_t size = columns_of(a);
  const Reflectors q = qr(stream, a);
  const View r = empty_matrices(stream, a, size, size);
  copy_upper(stream, kSvd, r, first_rows(q.packed, size));
  if (!vectors) return svd_of_square(stream, std::nullopt, r);

  const View inner = empty(stream, a.dtype, vectors->u.shape);
  fill_identity(stream, kSvd, inner);
  View values = svd_of_square(stream, SingularVectors{corner(inner, size), vectors->v_adjoint}, r);
  reflect(stream, vectors->u, q, inner);
  return values;
}

}  // namespace

void eigh(Stream& stream, const View& values, const std::optional<View>& vectors, const View& a,
          bool is_upper) {
  require_square(kEigh, a);
  require_shape(kEigh, "the values", values, diagonal_of(a).shape);
  if (vectors) require_shape(kEigh, "the vectors", *vectors, a.shape);
  if (a.numel() == 0) return;
  const Normalized whole(stream, kEigh, a, [&](Expression& at) {
    const Value depth = row_in(at, a) - column_in(at, a);
    const Value own = at.read(a);
    return where(depth == 0, own.real(),
                 where(is_upper ? depth < 0 : depth > 0, own, conj(at.read(transposed(a)))));
  });

  if (rows_of(a) <= leaf_side(stream)) {
    const Rotated rotated(stream, kEigh, Factorization::Diagonalize, whole.matrices, vectors.has_value());
    whole.restore(stream, kEigh, values, rotated.numbers);
    if (vectors)
      map(stream, kEigh, *vectors, [&](Expression& at) { return rotated.sorted(at, rotated.rotations); });
    return;
  }
  const Tridiagonal condensed = tridiagonalize(stream, in_one_batch(whole.matrices));
  const Eigensystem system =
      tridiagonal_eigensystem(stream, condensed.diagonal, condensed.couplings, 0, vectors.has_value());
  whole.restore(stream, kEigh, values, in_batch_of(a, system.values));
  if (vectors && system.vectors)
    reflect_past_first_row(stream, *vectors, in_batch_of(a, condensed.q), in_batch_of(a, *system.vectors));
}

void svd(Stream& stream, const View& values, const std::optional<SingularVectors>& vectors, const View& a) {
  require_matrices(kSvd, a);
  require_shape(kSvd, "the values", values, diagonal_of(a).shape);
  if (rows_of(a) < columns_of(a)) {
    const auto swapped =
        vectors ? std::optional(SingularVectors{transposed(vectors->v_adjoint), transposed(vectors->u)})
                : std::nullopt;
    return svd(stream, values, swapped, transposed(a));
  }
  if (vectors) {
    const int64_t count = columns_of(vectors->u) == rows_of(a) ? rows_of(a) : columns_of(a);
    require_shape(kSvd, "the longer vectors", vectors->u, batch_of(a) + Dims{rows_of(a), count});
    require_shape(kSvd, "the shorter vectors", vectors->v_adjoint, corner(a, columns_of(a)).shape);
  }
  if (a.numel() == 0) {
    if (vectors) fill_identity(stream, kSvd, vectors->u);
    return;
  }
  const Normalized whole(stream, kSvd, a, reading(a));
  whole.restore(stream, kSvd, values,
                (rows_of(a) > columns_of(a) ? svd_of_tall : svd_of_square)(stream, vectors, whole.matrices));
}

}  // namespace pumice::ops::linalg
