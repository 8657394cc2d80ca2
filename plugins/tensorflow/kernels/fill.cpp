#include <cmath>

#include "kernels/callbacks.h"
#include "kernels/table.h"

namespace pumice::tensorflow {
namespace {

void fill_with(Call& call) {
  require(call.shape(0).size() <= 1, "dims must represent a vector, got shape {}", to_string(call.shape(0)));
  require(call.input(1).numel() == 1 && call.shape(1).size() <= 1,
          "value must represent a scalar, got shape {}", to_string(call.shape(1)));
  call.copy(call.output(call.sizes(0)), reshaped(call.input(1), {}));
}

template <int kValue>
void fill_like(Call& call) {
  call.fill(call.output(call.shape(0)), kValue);
}

void zero_elements_of_variant(c::Context* context, c::Tensor* model, c::Tensor* zeros) {
  with_views(context, std::array{model, zeros},
             [](Stream& stream, const auto& views) { ops::fill(stream, views[1], 0); });
}

template <std::floating_point Float>
Float steps_between(Float start, Float limit, Float step) {
  return std::ceil(std::abs((limit - start) / step));
}

uint64_t steps_between(int64_t start, int64_t limit, int64_t step) {
  const auto distance = [](int64_t a, int64_t b) {
    return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
  };
  return start == limit ? 0 : (distance(start, limit) - 1) / distance(0, step) + 1;
}

template <class Number>
int64_t length_of_range(Scalar start, Scalar limit, Scalar delta) {
  const auto step = delta.as<Number>();
  require(step != 0, "Requires delta != 0: {}", step);
  require(step > 0 ? start.as<Number>() <= limit.as<Number>() : start.as<Number>() >= limit.as<Number>(),
          "a range cannot go from {} to {} in steps of {}", start.as<Number>(), limit.as<Number>(), step);
  const auto length = steps_between(start.as<Number>(), limit.as<Number>(), step);
  require(length < 0x1p59, "a range cannot have {} elements", length);
  return static_cast<int64_t>(length);
}

void count_up(Call& call) {
  const auto number = [&](int index) {
    require(call.input(index).numel() == 1, "input {} must be a scalar, not shape {}", index,
            to_string(call.shape(index)));
    return elements_of(call.input(index))[0];
  };
  const DType type = call.output_type();
  // The length depends on how the quotient rounds.
  const auto length_of = type == DType::F32   ? length_of_range<float>
                         : type == DType::F64 ? length_of_range<double>
                                              : length_of_range<int64_t>;
  ops::arange(call.stream, call.output({length_of(number(0), number(1), number(2))}), number(0), number(2));
}

Compute one_hot(const Attributes& attributes) {
  return [axis = attributes.integer("axis")](Call& call) {
    const int dim = dim_of(axis, call.shape(0).size() + 1);
    const View indices = call[0].repeat(dim, call.integer(1));
    const View on = call.of_rank(2, 0);
    const View off = call.of_rank(3, 0);
    call.map(indices.shape, [&](Expression& at) {
      return where(at.read(indices) == at.coordinate(dim), at.read(on), at.read(off));
    });
  };
}

}  // namespace

Table fill_kernels() {
  const Compute zero_variant = [](Call& call) {
    checked(tf.ZerosLikeVariant, call.context, zero_elements_of_variant);
  };
  const Compute zeros = [](Call& call) {
    call.of_rank(0, 1);
    call.fill(call.output(call.sizes(0)), 0);
  };
  return {
      Kernel("Fill", fill_with, kAnything).on_host({"dims"}),
      // TensorFlow's own for int32 crashes on a plug-in's device.
      Kernel("ZerosLike", fill_like<0>, kAnything).for_shapes_too({"x", "y"}),
      {"ZerosLike", zero_variant, kVariants},
      Kernel("OnesLike", fill_like<1>, kAnything).for_shapes_too({"x", "y"}),
      Kernel("Empty", zeros, kAnything & ~only(DType::I32)).typed_by("dtype").on_host({"shape"}),
      Kernel("Range", count_up, kWideFloats | only(DType::I64))
          .typed_by("Tidx")
          .on_host({"start", "limit", "delta"}),
      Kernel("OneHot", one_hot, kAnything)
          .on_host({"depth"})
          .indexed_by("TI", "indices", kIndices | only(DType::U8, DType::I8)),
  };
}

}  // namespace pumice::tensorflow
