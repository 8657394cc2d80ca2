#include "ops/reductions/softmax.h"

#include "base/check.h"
#include "ops/elementwise/formulas.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {

void softmax(Stream& stream, Softmax form, const View& out, const View& input, int dim) {
  const std::string_view name = form == Softmax::Log ? "log_softmax" : "softmax";
  require(is_float(input.dtype), "{}: expected floats, but got {}", name, name_of(input.dtype));
  require_shape(name, "the output", out, input.shape);
  const DType type = arithmetic_type(input.dtype);
  reduce(stream, {name,
                  input,
                  {dim},
                  {Reducer::LogSumExp},
                  [&](Expression& element) { element.yield(element.read(input)); },
                  [&](Expression& row) {
                    const Value largest = row.given(0, type);
                    // An infinite maximum must make the whole row NaN.
                    const Value sum = where(is_finite(largest), row.given(1, type), NAN);
                    row.yield(largest);
                    row.yield(form == Softmax::Log ? log(sum) : sum);
                  },
                  [&](Expression& element) {
                    const Value shifted = element.read(input) - element.given(0, type);
                    const Value total = element.given(1, type);
                    element.write(out, form == Softmax::Log ? shifted - total : exp(shifted) / total);
                  }});
}

void softmax_backward(Stream& stream, Softmax form, const View& input_gradient, const View& output_gradient,
                      const View& output, int dim) {
  const std::string_view name = form == Softmax::Log ? "log_softmax_backward" : "softmax_backward";
  require_shape(name, "the output's gradient", output_gradient, output.shape);
  require_shape(name, "the input's gradient", input_gradient, output.shape);
  const DType type = arithmetic_type(output.dtype);
  reduce(stream, {name,
                  output,
                  {dim},
                  {Reducer::Sum},
                  [&](Expression& element) {
                    const Value gradient = element.read(output_gradient).to(type);
                    element.yield(form == Softmax::Log ? gradient : gradient * element.read(output));
                  },
                  [&](Expression& row) { row.yield(row.given(0, type)); },
                  [&](Expression& element) {
                    const Value gradient = element.read(output_gradient);
                    const Value y = element.read(output);
                    const Value sum = element.given(0, type);
                    element.write(input_gradient,
                                  form == Softmax::Log ? gradient - exp(y) * sum : y * (gradient - sum));
                  }});
}

}  // namespace pumice::ops
