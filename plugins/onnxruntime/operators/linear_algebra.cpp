#include "operators/table.h"
#include "ops/linear_algebra/lu.h"

namespace pumice::onnx {
namespace {

View determinant(const Call& call) {
  const View matrices = call.of_rank_at_least(2);
  View out = call.result(ops::linalg::batch_of(matrices));
  ops::linalg::determinant(call.stream, out, matrices);
  return out;
}

}  // namespace

Table linear_algebra_operators() { return {{"Det", {determinant}}}; }

}  // namespace pumice::onnx
