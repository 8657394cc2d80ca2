#include "ops/linear_algebra/condensing.h"

#include "ops/linear_algebra/leaves.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kCondense = "condense";
/// Up to here a matrix stays in one core's cache, and its nodes would cost more than its arithmetic.
constexpr int64_t kLongestSerialSide = 512;

bool suits_one_thread(const Stream& stream, const View& matrix) {
  return stream.capabilities().serial_families && rows_of(matrix) <= kLongestSerialSide;
}

Reflectors empty_reflectors(Stream& stream, const View& model, int64_t size) {
  return {transposed(empty_matrices(stream, model, size, size)),
          empty(stream, model.dtype, {model.shape[0], size})};
}

/// Of packed reflectors, that is what each made of its column.
View real_diagonal(const View& matrix) {
  const View diagonal = diagonal_of(matrix);
  return is_complex(diagonal.dtype) ? diagonal.part(0) : diagonal;
}

View element_of(const View& vectors, int64_t place) { return as_column(vectors.slice(1, place, 1)); }

/// Makes reflector number `step`, for the rest of a column, and gives its vector. `also` runs once for each
/// matrix.
View add_reflector(Stream& stream, const Reflectors& q, int64_t step, const Load& column,
                   const std::function<void(Expression&)>& also = nullptr) {
  const View place = first_columns(past_corner(q.packed, step), 1);
  View vector = empty(stream, place.dtype, place.shape.slice(0, 2));
  const auto store_factor = [&](Expression& at, Value factor) {
    if (also) also(at);
    at.write(element_of(q.factors, step), factor);
  };
  factor_leaf(stream, kCondense, Factorization::Householder, {place.dtype, place.shape, column}, store_factor,
              [&](Expression& at, Value element) {
                at.write(place, element);
                at.write(as_column(vector), where(row_in(at, place) == 0, 1, element));
              });
  return vector;
}

/// Matrices with an update that the next pass over them will make: the outer product of `down` and `across`.
struct Pending {
  Pending columns_from(int64_t first) const {
    return {linalg::columns_from(stored, first), down, linalg::columns_from(across, first)};
  }
  Pending first_column() const { return {first_columns(stored, 1), down, first_columns(across, 1)}; }

  Value read(Expression& at) const {
    const Value factor = at.read(as_column(down));
    const Value update = factor * at.read(as_row(across));
    return at.read(stored) - update;
  }

  View stored;
  View down;
  View across;
};

/// Likewise for Hermitian ones, whose update is `v w* + w v*`.
struct PendingPair {
  /// Of the block with this corner and these sides.
  Value read(Expression& at, int64_t row, int64_t rows, int64_t column, int64_t columns) const {
    const auto outer = [&](const View& down, const View& across) {
      const Value factor = at.read(as_column(down.slice(1, row, rows)));
      return factor * conj(at.read(as_row(across.slice(1, column, columns))));
    };
    const Value half = outer(v, w);
    const Value update = half + outer(w, v);
    return at.read(stored.slice(1, row, rows).slice(2, column, columns)) - update;
  }

  View stored;
  View v;
  View w;
};

/// Stores `updated` in `matrix`, and gives `factor` times the sums of its `terms` along `dim`.
View update_and_sum(Stream& stream, const View& matrix, const Load& updated, int dim,
                    const std::function<Value(Expression&, Value)>& terms, const Load& factor) {
  View sums = empty(stream, matrix.dtype, {matrix.shape[0], matrix.shape[3 - dim]});
  const ByParts parts{matrix.dtype};
  const auto load = [&](Expression& at) {
    const Value element = updated(at);
    parts.yield(at, terms(at, element));
    at.write(matrix, element);
  };
  reduce(stream, {kCondense, matrix, {dim}, parts.reducers(Reducer::Sum), load, [&](Expression& at) {
                    const Value sum = parts.given(at);
                    at.write(sums.repeat(dim, 1), sum * factor(at));
                  }});
  return sums;
}

/// The `w` that reflects a Hermitian matrix from both sides, given `p`, which is the factor times its product
/// with `v`.
View partner_of(Stream& stream, const View& v, const View& p, const View& factor) {
  View w = empty(stream, v.dtype, v.shape);
  const DType real = real_type(v.dtype);
  const auto load = [&](Expression& at) {
    const Value weighted = at.read(factor.select(2, 0)) * conj(at.read(p));
    at.yield((weighted * at.read(v)).real());
  };
  reduce(stream, {kCondense,
                  v,
                  {1},
                  {Reducer::Sum},
                  load,
                  [&](Expression& at) { at.yield(at.given(0, real) * 0.5); },
                  [&](Expression& at) {
                    const Value along = at.read(v) * at.given(0, real);
                    at.write(w, at.read(p) - along);
                  }});
  return w;
}

View zero_vectors(Stream& stream, const View& matrix) {
  View zeros = empty(stream, matrix.dtype, matrix.shape.slice(0, 2));
  fill(stream, zeros, 0);
  return zeros;
}

Reflectors from_step(const Reflectors& q, int64_t step) {
  return {past_corner(q.packed, step), columns_from(q.factors, step)};
}

void finish_tridiagonal(Stream& stream, const Reflectors& q, const View& diagonal, const PendingPair& rest) {
  const int64_t size = rows_of(rest.stored);
  const Reflectors whole = empty_reflectors(stream, rest.stored, size);
  factor_leaf(stream, kCondense, Factorization::Tridiagonalize,
              {whole.packed.dtype, whole.packed.shape,
               [&](Expression& at) { return rest.read(at, 0, size, 0, size); }},
              writing(as_column(whole.factors)), writing(whole.packed));
  copy(stream, diagonal, real_diagonal(whole.packed));
  copy(stream, q.packed, corner(rows_from(whole.packed, 1), size - 1));
  copy(stream, q.factors, first_columns(whole.factors, size - 1));
}

void finish_bidiagonal(Stream& stream, const Reflectors& q, const Reflectors& p, const Pending& rest) {
  const int64_t size = rows_of(rest.stored);
  const View right = transposed(empty_matrices(stream, rest.stored, size, size));
  factor_leaf(stream, kCondense, Factorization::Bidiagonalize,
              {right.dtype, right.shape, [&](Expression& at) { return rest.read(at); }},
              writing(as_column(q.factors)), [&](Expression& at, Value element) {
                at.write(q.packed, element);
                at.write(right, given_second(at, right.dtype));
              });
  copy(stream, p.packed, corner(rows_from(right, 1), size - 1));
  copy(stream, p.factors, first_columns(diagonal_of(right), size - 1));
}

}  // namespace

Tridiagonal tridiagonalize(Stream& stream, const View& a) {
  const int64_t size = rows_of(a);
  const Reflectors q = empty_reflectors(stream, a, size - 1);
  const View diagonal = empty(stream, real_type(a.dtype), a.shape.slice(0, 2));
  const View zeros = zero_vectors(stream, a);
  PendingPair rest{a, zeros, zeros};
  for (int64_t step = 0;; ++step) {
    if (suits_one_thread(stream, rest.stored)) {
      finish_tridiagonal(stream, from_step(q, step), columns_from(diagonal, step), rest);
      break;
    }
    const int64_t left = size - 1 - step;
    const auto store_diagonal = [&](Expression& at) {
      at.write(element_of(diagonal, step), rest.read(at, 0, 1, 0, 1).real());
    };
    if (left == 0) {
      for_each(stream, kCondense, element_of(diagonal, step), store_diagonal);
      break;
    }
    const View v = add_reflector(
        stream, q, step, [&](Expression& at) { return rest.read(at, 1, left, 0, 1); }, store_diagonal);
    const View factor = element_of(q.factors, step);
    const View inner = past_corner(rest.stored, 1);
    const View p = update_and_sum(
        stream, inner, [&](Expression& at) { return rest.read(at, 1, left, 1, left); }, 2,
        [&](Expression& at, Value element) { return element * at.read(as_row(v)); }, reading(factor));
    rest = {inner, v, partner_of(stream, v, p, factor)};
  }
  return {q, diagonal, real_diagonal(q.packed)};
}

Bidiagonal bidiagonalize(Stream& stream, const View& a) {
  const int64_t size = rows_of(a);
  const std::array sides{empty_reflectors(stream, a, size), empty_reflectors(stream, a, size - 1)};
  const View zeros = zero_vectors(stream, a);
  // Each turn clears the first column, and goes on with the transpose of the others.
  Pending rest{a, zeros, zeros};
  for (int64_t turn = 0;; ++turn) {
    if (turn % 2 == 0 && suits_one_thread(stream, rest.stored)) {
      finish_bidiagonal(stream, from_step(sides[0], turn / 2), from_step(sides[1], turn / 2), rest);
      break;
    }
    const Reflectors& side = sides[turn % 2];
    const View v =
        add_reflector(stream, side, turn / 2, [&](Expression& at) { return rest.first_column().read(at); });
    const Pending others = rest.columns_from(1);
    if (columns_of(others.stored) == 0) break;
    const View shares = update_and_sum(
        stream, others.stored, [&](Expression& at) { return others.read(at); }, 1,
        [&](Expression& at, Value element) { return element * conj(at.read(as_column(v))); },
        [&](Expression& at) { return conj(at.read(element_of(side.factors, turn / 2))); });
    rest = Pending{transposed(others.stored), shares, v};
  }
  const View staircase = empty(stream, real_type(a.dtype), {a.shape[0], 2 * size - 1});
  copy(stream, staircase.slice(1, 0, size, 2), real_diagonal(sides[0].packed));
  copy(stream, staircase.slice(1, 1, size - 1, 2), real_diagonal(sides[1].packed));
  return {sides[0], sides[1], staircase};
}

}  // namespace pumice::ops::linalg
