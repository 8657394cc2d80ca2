// A matrix is halved until Taylor's series needs few terms, and the sum is then squared as often.

#include "ops/linear_algebra/exponential.h"

#include <cmath>
#include <numbers>

#include "ops/elementwise/formulas.h"
#include "ops/linear_algebra/leaves.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kExponential = "matrix_exp";
/// The series is a polynomial in this power, whose coefficients are polynomials in the matrix (Paterson and
/// Stockmeyer, 1973).
constexpr int kStride = 4;

/// Up to `norm`, the terms after `degree` are below a rounding.
struct Series {
  int degree;
  double norm;
  int most_halvings;
};

Series series_for(DType dtype) {
  return real_type(dtype) == DType::F64 ? Series{16, 0.75, 1022} : Series{12, 1.25, 126};
}

/// How often to halve each matrix, as (..., 1, 1). It is NaN for one that is not finite.
View count_halvings(Stream& stream, const View& a) {
  const DType real = real_type(a.dtype);
  const int row = a.rank() - 2;
  const View sums = empty(stream, real, reduced_shape(a.shape, {row}));
  fold(stream, kExponential, Reducer::Sum, sums,
       computed(stream, kExponential, real, a.shape, [&](Expression& at) { return rough_size(at.read(a)); }),
       {row});
  const View norms = empty(stream, real, reduced_shape(sums.shape, {row + 1}));
  fold(stream, kExponential, Reducer::Max, norms, sums, {row + 1});
  return computed(stream, kExponential, real, norms.shape, [&](Expression& at) {
    const Series series = series_for(a.dtype);
    const Value norm = at.read(norms);
    const Value halvings =
        clamp(floor(log(norm / series.norm) * std::numbers::log2e) + 1, 0, series.most_halvings);
    return where(is_finite(norm), halvings, NAN);
  });
}

View sum_series(Stream& stream, const View& x) {
  std::vector<View> powers{x};
  while (powers.size() < kStride) powers.push_back(product(stream, kExponential, powers.back(), x));
  // The terms from `first` to `last`, divided by the power `first`.
  const auto terms = [&](int first, int last) {
    return computed(stream, kExponential, x.dtype, x.shape, [&](Expression& at) {
      const auto coefficient = [&](int term) {
        return at.argument(1 / std::tgamma(term + 1), real_type(x.dtype));
      };
      Value sum = where(row_in(at, x) == column_in(at, x), coefficient(first), 0);
      for (int term = last; term > first; --term) {
        const Value power = at.read(powers[term - first - 1]);
        sum = sum + power * coefficient(term);
      }
      return sum;
    });
  };
  const int degree = series_for(x.dtype).degree;
  View sum = terms(degree - kStride, degree);
  for (int first = degree - 2 * kStride; first >= 0; first -= kStride) {
    View next = empty(stream, x.dtype, x.shape);
    add_product(stream, kExponential, next, terms(first, first + kStride - 1), 1, sum, powers.back());
    sum = std::move(next);
  }
  return sum;
}

/// Waits for the device.
int32_t most_of(Stream& stream, const View& counts) {
  const View whole = computed(stream, kExponential, DType::I32, counts.shape, [&](Expression& at) {
    const Value count = at.read(counts);
    return where(is_nan(count), 0, count);
  });
  const View most = empty(stream, DType::I32, Dims::filled(counts.rank(), 1));
  fold(stream, kExponential, Reducer::Max, most, whole, Dims::range(0, counts.rank()));
  int32_t count = 0;
  stream.download(most.storage, 0, std::as_writable_bytes(std::span(&count, 1)));
  return count;
}

}  // namespace

void matrix_exp(Stream& stream, const View& out, const View& a) {
  if (const DType wide = arithmetic_type(a.dtype); wide != a.dtype && !is_integer(wide))
    return matrix_exp(stream, out, computed(stream, kExponential, wide, a.shape, reading(a)));
  require_square(kExponential, a);
  require_shape(kExponential, "the output", out, a.shape);
  if (a.numel() == 0) return;

  const View halvings = count_halvings(stream, a);
  const View factors = computed(stream, kExponential, halvings.dtype, halvings.shape,
                                [&](Expression& at) { return power_of_two(-at.read(halvings)); });
  View result = sum_series(stream, computed(stream, kExponential, a.dtype, a.shape, [&](Expression& at) {
                             const Value element = at.read(a);
                             return element * at.read(factors);
                           }));
  if (rows_of(a) <= leaf_side(stream))
    return apply_to_leaf(stream, kExponential, Factorization::Square, result, halvings, writing(out));

  for (int32_t left = most_of(stream, halvings); left > 0; --left) {
    const View squared = product(stream, kExponential, result, result);
    result = computed(stream, kExponential, a.dtype, a.shape, [&](Expression& at) {
      const Value has_begun = at.read(halvings) >= at.argument(left, halvings.dtype);
      const Value earlier = at.read(result);
      return where(has_begun, at.read(squared), earlier);
    });
  }
  copy(stream, out, result);
}

}  // namespace pumice::ops::linalg
