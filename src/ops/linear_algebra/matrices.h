#pragma once

#include <functional>
#include <initializer_list>

#include "ops/map.h"

/// Linear algebra in float32, float64 and their complex types. A matrix is a view's last two dimensions, and
/// the others are its batch. Factors are packed as LAPACK packs them, and pivots count from 1. An `info` has
/// an int32 for each matrix: 0, or the step that failed, counted from 1.
///
/// This header has what the operations share.
namespace pumice::ops::linalg {

inline int64_t rows_of(const View& matrix) { return matrix.shape[matrix.rank() - 2]; }
inline int64_t columns_of(const View& matrix) { return matrix.shape.back(); }
inline Dims batch_of(const View& matrix) { return matrix.shape.slice(0, matrix.rank() - 2); }
/// How many steps a factorisation takes.
inline int64_t steps_of(const View& matrix) { return std::min(rows_of(matrix), columns_of(matrix)); }

inline View rows_from(const View& matrix, int64_t first) {
  return matrix.slice(matrix.rank() - 2, first, rows_of(matrix) - first);
}
inline View first_rows(const View& matrix, int64_t count) {
  return matrix.slice(matrix.rank() - 2, 0, count);
}
// These take a vector's elements too.
inline View columns_from(const View& matrix, int64_t first) {
  return matrix.slice(matrix.rank() - 1, first, columns_of(matrix) - first);
}
inline View first_columns(const View& matrix, int64_t count) {
  return matrix.slice(matrix.rank() - 1, 0, count);
}

/// The top left corner, and what lies below and to the right of it.
inline View corner(const View& matrix, int64_t side) { return first_rows(first_columns(matrix, side), side); }
inline View past_corner(const View& matrix, int64_t side) {
  return rows_from(columns_from(matrix, side), side);
}

inline View transposed(const View& matrix) { return matrix.transpose(matrix.rank() - 2, matrix.rank() - 1); }
inline View as_column(const View& vector) { return vector.repeat(vector.rank(), 1); }
inline View as_row(const View& vector) { return vector.repeat(vector.rank() - 1, 1); }
View diagonal_of(const View& matrix);
/// Of a view whose strides allow that.
View reshaped(const View& view, const Dims& shape);

/// The current element's place, in an expression over the shape of `matrix`.
inline Value row_in(Expression& at, const View& matrix) { return at.coordinate(matrix.rank() - 2); }
inline Value column_in(Expression& at, const View& matrix) { return at.coordinate(matrix.rank() - 1); }
/// The sum of the parts' sizes.
inline Value rough_size(Value x) { return is_complex(x.type()) ? abs(x.real()) + abs(x.imag()) : abs(x); }
/// Exact, for a whole number that is held as a float.
Value power_of_two(Value exponent);

/// Takes the place of the current coordinate in a dimension, which counts from the end. It must be in range.
struct Pick {
  int dim;
  Value index;
};
inline constexpr int kRow = -2;
inline constexpr int kColumn = -1;
Value read_at(Expression& at, const View& view, std::initializer_list<Pick> picks);
void write_at(Expression& at, const View& view, std::initializer_list<Pick> picks, Value value);

/// Throws InvalidArgument unless these are matrices of a dtype that can be factored.
void require_matrices(std::string_view name, const View& view);
void require_square(std::string_view name, const View& view);

using Load = std::function<Value(Expression&)>;
using Store = std::function<void(Expression&, Value)>;
inline Load reading(const View& view) {
  return [view](Expression& at) { return at.read(view); };
}
inline Store writing(const View& view) {
  return [view](Expression& at, Value value) { at.write(view, value); };
}

/// A new tensor.
View computed(Stream& stream, std::string_view name, DType dtype, const Dims& shape, const Load& load);
/// New matrices, with the dtype and the batch of `model`.
View empty_matrices(Stream& stream, const View& model, int64_t rows, int64_t columns);
/// `input`, or a copy if writing `out` could change it.
View apart_from(Stream& stream, const View& out, const View& input);
/// The conjugate transpose, which is a copy if it is complex.
View adjoint(Stream& stream, std::string_view name, const View& matrix);
void fill_identity(Stream& stream, std::string_view name, const View& out);
/// Copies the diagonal and what is above it. The rest is zero.
void copy_upper(Stream& stream, std::string_view name, const View& out, const View& matrix);

// These never round their operands to fewer bits.
View product(Stream& stream, std::string_view name, const View& a, const View& b);
/// `out = start + sign * a b`.
void add_product(Stream& stream, std::string_view name, const View& out, const View& start, int sign,
                 const View& a, const View& b);

/// Sets `info` to the first element of each of `vectors` that `fails`.
void find_failure(Stream& stream, std::string_view name, const View& info, const View& vectors,
                  const std::function<Value(Value)>& fails);
void find_zero_on_diagonal(Stream& stream, std::string_view name, const View& info, const View& matrix);

}  // namespace pumice::ops::linalg
