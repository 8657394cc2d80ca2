#include "ops/quantized/quantized.h"

#include <bit>

#include "base/check.h"
#include "ops/products/matmul.h"
#include "ops/quantized/unpacking.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {
namespace {

using graph::PackedProduct;

/// With more samples than these, unpacking each weight once for a whole tile is faster.
constexpr int64_t kMostReducedSamples = 4;

/// Takes an element of (sample, row), and the Placement from that shape to the port's.
using Store = std::function<void(Expression&, Value sum, const Unpacker::Placement&)>;

View as_it_is(const View& view) { return view; }

void require_float_matrix(std::string_view name, const View& matrix) {
  require(matrix.rank() == 2, "{}: expected a matrix, but got shape {}", name, to_string(matrix.shape));
  require(arithmetic_type(matrix.dtype) == DType::F32,
          "{}: expected float32, float16 or bfloat16 beside quantised weights, but got {}", name,
          name_of(matrix.dtype));
}

View padded(Stream& stream, const View& input, int64_t depth) {
  const int64_t given = input.shape[1];
  if (given == depth) return input;
  const View whole = empty(stream, input.dtype, {input.shape[0], depth});
  copy(stream, whole.slice(1, 0, given), input);
  fill(stream, whole.slice(1, given, depth - given), 0);
  return whole;
}

/// The Matmul family, whose load unpacks. `input` has the rows of the weights as its depth if `is_gradient`.
void multiply_tiles(Stream& stream, std::string_view name, const View& input, const Quantized& weights,
                    bool is_gradient, const Store& store) {
  const Unpacking unpacking(weights, 1);
  const Dims shape = Dims{weights.rows()} + unpacking.cuts();
  const Dims rows{0};
  const Dims depth = Dims::range(1, shape.size());
  contract(stream, {name,
                    input.dtype,
                    {input.shape, {}, {0}, {1}},
                    [&](Expression& at) { return at.read(input); },
                    {shape, {}, is_gradient ? depth : rows, is_gradient ? rows : depth},
                    [&](Expression& at) { return Unpacker(unpacking, at).element(as_it_is); },
                    {{input.shape[0], is_gradient ? weights.depth() : weights.rows()}, {}, {0}, {1}},
                    [&](Expression& at, Value sum) { store(at, sum, as_it_is); }});
}

/// A Reduce that reads whole words, and takes all of a word's elements in one step.
void multiply_words(Stream& stream, std::string_view name, const View& input, const Quantized& weights,
                    const Store& store) {
  const Unpacking unpacking(weights, 4);
  const View& words = unpacking.fields().front().words;
  Dims in_word;
  Dims of_words;
  for (int dim = 1; dim < words.rank(); ++dim)
    (words.strides[dim] == 0 && dim > 1 ? in_word : of_words).push_back(dim);

  // Each field's factors lie side by side, so that they too are read in vectors.
  const View natural = unpacking.cut(input);
  const Dims order = Dims{0} + in_word + of_words;
  const View factors =
      empty(stream, input.dtype, natural.shape.pick(order)).permute(inverse_permutation(order));
  copy(stream, factors, natural);

  const Dims shape = Dims{weights.rows(), input.shape[0]} + words.shape.pick(of_words);
  const auto load = [&](Expression& at) {
    Unpacker unpacker(unpacking, at);
    std::optional<Value> sum;
    for (int64_t field = 0; field < words.shape.pick(in_word).product(); ++field) {
      const auto of_field = [&](View view) {
        int64_t rest = field;
        for (int index = in_word.size(); index-- > 0; rest /= words.shape[in_word[index]])
          view = view.select(static_cast<int>(in_word[index]), rest % words.shape[in_word[index]]);
        return view;
      };
      const Value weight = unpacker.element([&](const View& view) { return of_field(view).repeat(1, 1); });
      const Value term = weight * at.read(of_field(factors));
      sum = sum ? *sum + term : term;
    }
    at.yield(sum.value());
  };
  const auto finish = [&](Expression& at) {
    store(at, at.given(0, DType::F32), [&](const View& view) {
      View turned = view.transpose(0, 1);
      while (turned.rank() < shape.size()) turned = turned.repeat(2, 1);
      return turned;
    });
  };
  reduce(stream, {name, View::positions(shape), Dims::range(2, shape.size()), {Reducer::Sum}, load, finish});
}

/// The PackedProduct for these weights, if there is one.
std::optional<PackedProduct> packed_product_of(const Quantized& weights) {
  const BitPlane& low = weights.planes.front();
  const BitPlane& high = weights.planes.back();
  const bool has_high = weights.planes.size() > 1;
  const auto block = static_cast<uint64_t>(low.bytes.shape[2] * 8 / low.bits);
  const bool has_blocks = low.bytes.shape[2] % PackedProduct::kPiece == 0 && low.bytes.strides[2] == 1 &&
                          weights.group_length() % PackedProduct::kPiece == 0 && low.bits > 1 &&
                          (low.run == 1 ? !has_high
                                        : low.run >= PackedProduct::kPiece && std::has_single_bit(block) &&
                                              block <= PackedProduct::kLongestBlock);
  const bool fits_high = !has_high || (high.bytes.strides[2] == 1 && !high.high_first && low.bits <= 4 &&
                                       (high.run >= 4 || (high.run == 1 && high.bits == 1)));
  const bool has_levels = weights.code_book ? low.bits == 4 && !has_high
                                            : weights.levels == Levels::Unsigned ||
                                                  (weights.levels == Levels::Signed && !has_high);
  if (!has_blocks || !fits_high || !has_levels) return std::nullopt;
  return PackedProduct{.low_bits = static_cast<uint8_t>(low.bits),
                       .low_run = static_cast<uint8_t>(low.run),
                       .high_bits = static_cast<uint8_t>(has_high ? high.bits : 0),
                       .high_run = static_cast<uint8_t>(high.run),
                       .levels = weights.code_book                  ? PackedProduct::Listed
                                 : weights.levels == Levels::Signed ? PackedProduct::Signed
                                                                    : PackedProduct::Unsigned,
                       .zero_point = weights.zero_point,
                       .high_first = low.high_first,
                       .may_round_input = weights.may_round_input};
}

/// Adjacent fields can be cut into blocks anywhere.
View blocks_of(const BitPlane& plane, const PackedProduct& product) {
  const View& bytes = plane.bytes;
  if (product.low_run > 1) return bytes;
  invariant(bytes.shape[1] == 1, "adjacent fields come as whole rows");
  return bytes.select(1, 0).split(1, bytes.shape[2] / PackedProduct::kPiece);
}

graph::Port port_of(const Dims& shape, const Dims& axis_ranks, const std::function<void(Expression&)>& body) {
  return Expression::build(shape, Dims::range(0, shape.size()), axis_ranks, body);
}

graph::Port load_of(const View& view, const Dims& axis_ranks, DType type) {
  return port_of(view.shape, axis_ranks, [&](Expression& at) { at.yield(at.read(view).to(type)); });
}

void multiply_packed(Stream& stream, std::string_view name, const PackedProduct& product, const View& input,
                     const Quantized& weights, const Store& store) {
  const int64_t samples = input.shape[0];
  const auto affine = [&](Expression& at) {
    const auto [scale, zero_point, offset] = weights.affine(
        at, [&](const View& view, std::optional<Value> shift) { return at.read(view, {.shift = shift}); });
    const Value factor = scale.to(DType::F32);
    std::optional<Value> addend = offset;
    if (zero_point) addend = offset ? *offset - factor * *zero_point : -(factor * *zero_point);
    at.yield(factor);
    if (addend) at.yield(addend->to(DType::F32));
  };
  stream.enqueue(make_node(name, product, load_of(input, {1, 1}, DType::F32),
                           load_of(blocks_of(weights.planes.front(), product), {1, 1, 1}, DType::U8),
                           load_of(blocks_of(weights.planes.back(), product), {1, 1, 1}, DType::U8),
                           load_of(weights.code_book.value_or(View::positions({16})), {1}, DType::F32),
                           port_of(Dims{weights.rows()} + weights.groups, {1, weights.groups.size()}, affine),
                           port_of({samples, weights.rows()}, {1, 1},
                                   [&](Expression& at) { store(at, at.given(0, DType::F32), as_it_is); })));
}

}  // namespace

void dequantize(Stream& stream, std::string_view name, const View& out, const Quantized& weights,
                const std::optional<View>& chosen) {
  require(!chosen || (chosen->rank() == 1 && !is_float(chosen->dtype)), "{}: rows are chosen by integers",
          name);
  const int64_t rows = chosen ? chosen->shape[0] : weights.rows();
  require_shape(name, "the output", out, {rows, weights.depth()});
  if (out.numel() == 0) return;
  const Unpacking unpacking(weights, 1);
  map(stream, name, unpacking.cut(out), [&](Expression& at) {
    if (!chosen) return Unpacker(unpacking, at).element(as_it_is);
    const Value row = at.read(unpacking.cut(chosen->repeat(1, weights.depth())));
    return Unpacker(unpacking, at, {{row, at.check_index(row, weights.rows(), name)}})
        .element([&](const View& view) { return view.select(0, 0).repeat(0, rows); });
  });
}

void quantized_matmul(Stream& stream, std::string_view name, const View& out, const View& input,
                      const Quantized& weights, const std::optional<View>& bias) {
  require_float_matrix(name, input);
  const int64_t samples = input.shape[0];
  require(input.shape[1] <= weights.depth() && input.shape[1] > weights.depth() - weights.group_length(),
          "{}: an input of shape {} does not fit {} rows of {} weights", name, to_string(input.shape),
          weights.rows(), weights.depth());
  require_shape(name, "the output", out, {samples, weights.rows()});
  if (bias) require_shape(name, "the bias", *bias, {weights.rows()});
  if (out.numel() == 0) return;

  const Store store = [&](Expression& at, Value sum, const Unpacker::Placement& place) {
    at.write(place(out), bias ? sum + at.read(place(bias->expand(out.shape))) : sum);
  };
  const View whole = padded(stream, input, weights.depth());
  const auto product = stream.capabilities().serial_families ? packed_product_of(weights) : std::nullopt;
  if (product) {
    multiply_packed(stream, name, *product, whole, weights, store);
  } else if (samples <= kMostReducedSamples) {
    multiply_words(stream, name, whole, weights, store);
  } else {
    multiply_tiles(stream, name, whole, weights, false, store);
  }
}

void quantized_matmul_gradient(Stream& stream, std::string_view name, const View& out, const View& gradient,
                               const Quantized& weights) {
  require_float_matrix(name, gradient);
  require_shape(name, "the gradient", gradient, {gradient.shape[0], weights.rows()});
  require_shape(name, "the output", out, {gradient.shape[0], weights.depth()});
  if (gradient.numel() == 0) return fill(stream, out, 0);
  multiply_tiles(
      stream, name, gradient, weights, true,
      [&](Expression& at, Value sum, const Unpacker::Placement& /*place*/) { at.write(out, sum); });
}

}  // namespace pumice::ops
