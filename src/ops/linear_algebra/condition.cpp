#include "ops/linear_algebra/condition.h"

#include "ops/linear_algebra/triangular.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kCondition = "condition";
constexpr int kPowerIterations = 4;

/// How much an operator stretches a vector that it and its adjoint, in turn, have turned towards their
/// longest axis.
View estimate_norm(Stream& stream, const View& like,
                   const std::function<View(bool is_adjoint, const View&)>& apply) {
  View vector = computed(stream, kCondition, like.dtype, first_columns(like, 1).shape, [&](Expression& at) {
    return at.random_bits(row_in(at, like), 0, 0).to(DType::F32) * 0x1p-31;
  });
  const int row = like.rank() - 2;
  for (int turn = 1;; ++turn) {
    const View image = apply(turn % 2 == 0, vector);
    View length = empty(stream, real_type(like.dtype), reduced_shape(image.shape, {row}));
    vector_norm(stream, length, image, {row}, 2);
    if (turn == kPowerIterations) return length;
    vector = computed(stream, kCondition, like.dtype, image.shape, [&](Expression& at) {
      const Value element = at.read(image);
      return element / at.read(length);
    });
  }
}

}  // namespace

void estimate_condition(Stream& stream, const View& out, const View& matrix) {
  require_square(kCondition, matrix);
  require_shape(kCondition, "the output", out, batch_of(matrix));
  const View upper = empty(stream, matrix.dtype, matrix.shape);
  copy_upper(stream, kCondition, upper, matrix);
  const View lower = adjoint(stream, kCondition, upper);
  const View norm = estimate_norm(stream, upper, [&](bool is_adjoint, const View& vector) {
    return product(stream, kCondition, is_adjoint ? lower : upper, vector);
  });
  const View inverse_norm = estimate_norm(stream, upper, [&](bool is_adjoint, const View& vector) {
    return solved(stream, kCondition, {is_adjoint ? lower : upper, !is_adjoint}, vector);
  });
  map(stream, kCondition, as_column(as_column(out)), [&](Expression& at) {
    const Value largest = at.read(norm);
    return largest * at.read(inverse_norm);
  });
}

}  // namespace pumice::ops::linalg
