#include "ops/reductions/extremes.h"

#include "base/check.h"

namespace pumice::ops {

void find_range(Stream& stream, const View& least, const View& greatest, const View& input,
                const Dims& dims) {
  constexpr std::string_view kName = "aminmax";
  require(!is_complex(input.dtype), "{}: complex numbers have no order", kName);
  require(input.numel() > 0 || least.numel() == 0, "{}: there is no element to choose", kName);
  for (const View& out : {least, greatest})
    require_shape(kName, "an output", out, reduced_shape(input.shape, dims));
  const auto load = [&](Expression& element) {
    const Value x = element.read(input);
    element.yield(x);
    element.yield(x);
  };
  const auto finish = [&](Expression& row) {
    row.write(least, row.given(0, input.dtype));
    row.write(greatest, row.given(1, input.dtype));
  };
  reduce(stream, {kName, input, dims, {Reducer::Min, Reducer::Max}, load, finish});
}

}  // namespace pumice::ops
