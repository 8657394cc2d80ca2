#include "ops/linear_algebra/leaves.h"

#include "base/check.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops::linalg {
namespace {

constexpr int64_t kLeafElements = 1 << 18;
/// Products run best on multiples of this.
constexpr int64_t kCutGranule = 16;

graph::Port load_port(const Dims& shape, DType dtype, const Load& load) {
  Expression at(shape, {shape.size() - 2, 1, 1});
  ByParts{dtype}.yield(at, load(at).to(dtype));
  return at.finish();
}

graph::Port store_port(const Dims& shape, DType dtype, const Store& store) {
  Expression at(shape, {shape.size() - 2, 1, 1});
  if (store) store(at, ByParts{dtype}.given(at));
  return at.finish();
}

void enqueue_leaf(Stream& stream, std::string_view name, Factorization::Method method, const Source& matrix,
                  graph::Port beside, const Store& store) {
  require<Unsupported>(matrix.shape[matrix.shape.size() - 2] <= Factorization::kMostRows,
                       "its matrices have over {} rows", Factorization::kMostRows);
  stream.enqueue(make_node(name, Factorization{method}, load_port(matrix.shape, matrix.dtype, matrix.load),
                           std::move(beside), store_port(matrix.shape, matrix.dtype, store)));
}

}  // namespace

int64_t leaf_side(const Stream& stream) { return stream.capabilities().serial_families ? 64 : 32; }

int64_t leaf_columns(const Stream& stream, int64_t rows) {
  return std::clamp<int64_t>(kLeafElements / std::max<int64_t>(rows, 1), 1, leaf_side(stream));
}

int64_t first_half(int64_t size) { return round_up(size / 2, size >= 2 * kCutGranule ? kCutGranule : 1); }

Store writing_lower(const View& out) {
  return [out](Expression& at, Value element) {
    at.write(out, where(column_in(at, out) <= row_in(at, out), element, 0));
  };
}

void factor_leaf(Stream& stream, std::string_view name, Factorization::Method method, const Source& matrix,
                 const Store& steps, const Store& store) {
  const int row = matrix.shape.size() - 2;
  const Dims column = matrix.shape.slice(0, row) + Dims{std::min(matrix.shape[row], matrix.shape.back()), 1};
  enqueue_leaf(stream, name, method, matrix, store_port(column, matrix.dtype, steps), store);
}

void apply_to_leaf(Stream& stream, std::string_view name, Factorization::Method method, const Source& matrix,
                   const Source& operand, const Store& store) {
  const Dims shape =
      matrix.shape.slice(0, matrix.shape.size() - 2) + operand.shape.from(operand.shape.size() - 2);
  enqueue_leaf(stream, name, method, matrix, load_port(shape, matrix.dtype, operand.load), store);
}

Value given_second(Expression& at, DType dtype) {
  return ByParts{dtype}.given(at, is_complex(dtype) ? 2 : 1);
}

}  // namespace pumice::ops::linalg
