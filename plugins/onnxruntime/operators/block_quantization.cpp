// Weights of a few bits, with a scale for each block along their rows. They stay packed in the device's
// memory.

#include "operators/table.h"
#include "ops/indexing/bit_fields.h"
#include "ops/quantized/quantized_formats.h"

namespace pumice::onnx {
namespace {

/// Input `index` as a matrix. Older models keep the parts of a quantised weight flat.
View stored_matrix(const Call& call, size_t index, int64_t rows, int64_t columns, int64_t bits,
                   int64_t block) {
  const View part = call[index];
  if (part.numel() != checked_shape({rows, columns}).product()) {
    fail("'{}' is not in {}-bit blocks of {}: expected {} rows of {} elements, but its shape is {}",
         call.node.inputs[index].name, bits, block, rows, columns, to_string(part.shape));
  }
  return call.reshape(part, {rows, columns});
}

void require_known_blocks(const Node& node, size_t weight, int64_t bits, int64_t block) {
  require<Unsupported>((bits == 2 || bits == 4 || bits == 8) && block >= 8 && block % 8 == 0,
                       "'{}' is in {}-bit blocks of {}, but Pumice reads 2, 4 or 8 bits, in multiples of 8",
                       node.inputs[weight].name, bits, block);
}

/// The first input, whose last dimension is the depth, times the transpose of `weights`.
View times_weights(const Call& call, const ops::Quantized& weights, const std::optional<View>& bias) {
  const View x = call.of_rank_at_least(1);
  const int64_t depth = call.node.integer("K");
  require(x.shape.back() == depth, "its input has {} features, and '{}' has {}", x.shape.back(),
          call.node.inputs[1].name, depth);
  const Dims leading = x.shape.slice(0, x.rank() - 1);
  View out = call.result(leading + Dims{weights.rows()});
  ops::quantized_matmul(call.stream, call.node.type, call.reshape(out, {leading.product(), weights.rows()}),
                        call.reshape(x, {leading.product(), depth}), weights, bias);
  return out;
}

namespace n_bits {

enum Input : uint8_t { kCodes = 1, kScales, kZeroPoints, kGroupIndices, kBias };
constexpr int64_t kAsAccurateAsInt8 = 4;

View run(const Call& call) {
  const int bits = static_cast<int>(call.node.integer("bits"));
  const int64_t block = call.node.integer("block_size");
  const int64_t blocks = ceil_div(call.node.integer("K"), block);
  const auto matrix = [&](Input input, int64_t columns) {
    return stored_matrix(call, input, call.node.integer("N"), columns, bits, block);
  };
  ops::Grouped parts{
      .codes = matrix(kCodes, blocks * block * bits / 8), .bits = bits, .scales = matrix(kScales, blocks)};
  if (!call.has(kZeroPoints)) {
    parts.zero_point = 1 << (bits - 1);
  } else if (is_float(call.node.inputs[kZeroPoints].dtype)) {
    parts.zero_points = matrix(kZeroPoints, blocks);
  } else {
    parts.packed_zero_points = matrix(kZeroPoints, ceil_div(blocks * bits, 8));
  }
  ops::Quantized weights = ops::grouped(call.node.inputs[kCodes].name, parts);
  weights.may_round_input = call.node.integer("accuracy_level") == kAsAccurateAsInt8;
  return times_weights(call, weights, call.optional(kBias));
}

void check(const Node& node) {
  require_known_blocks(node, kCodes, node.integer("bits"), node.integer("block_size"));
  require<Unsupported>(!node.has_input(kGroupIndices) && !node.flag("weight_prepacked"),
                       "'{}' is in {}-bit blocks that are reordered, or packed for another provider",
                       node.inputs[kCodes].name, node.integer("bits"));
  require_nothing_newer(node, kBias + 1, 1, {"K", "N", "accuracy_level", "bits", "block_size"});
}

}  // namespace n_bits

namespace bits_and_bytes {

using CodeBook = std::array<float, 16>;

// By the node's quant_type: FP4, and NF4.
constexpr std::array kCodeBooks{
    CodeBook{0, 1.F / 192, 2.F / 3, 1, 1.F / 3, 0.5, 1.F / 6, 0.25, 0, -1.F / 192, -2.F / 3, -1, -1.F / 3,
             -0.5, -1.F / 6, -0.25},
    CodeBook{-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0, 0.0795803,
             0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1}};

View run(const Call& call) {
  const int64_t block = call.node.integer("block_size");
  const auto matrix = [&](size_t input, int64_t share) {
    return stored_matrix(call, input, call.node.integer("N"), call.node.integer("K") / share, 4, block);
  };
  const int64_t type = call.node.integer("quant_type");
  const View code_book = call.shared(fmt::format("code book {}", type), [&] {
    return on_device(call.stream,
                     host_tensor(DType::F32, {16}, std::as_bytes(std::span(kCodeBooks.at(type)))));
  });
  const ops::Grouped parts{
      .codes = matrix(1, 2), .high_first = true, .code_book = code_book, .scales = matrix(2, block)};
  return times_weights(call, ops::grouped(call.node.inputs[1].name, parts), std::nullopt);
}

void check(const Node& node) {
  const int64_t block = node.integer("block_size");
  require_known_blocks(node, 1, 4, block);
  const int64_t type = node.integer("quant_type");
  require<Unsupported>((type == 0 || type == 1) && node.flag("transB") && node.integer("K") % block == 0,
                       "'{}' is not FP4 or NF4 with whole blocks in each row", node.inputs[1].name);
}

}  // namespace bits_and_bytes

namespace gathered {

enum Input : uint8_t { kCodes, kIndices, kScales, kZeroPoints };

int bits_of(const Node& node) {
  return node.inputs[kCodes].has_nibbles ? 4 : static_cast<int>(node.find<int64_t>("bits").value_or(4));
}

/// The rows and the depth of a table that is stored with `shape`.
Dims table_shape(const Node& node, const Dims& shape) {
  return {shape[0], node.inputs[kCodes].has_nibbles ? shape[1] : shape[1] * 8 / bits_of(node)};
}

/// 4-bit integers, whose rows may start within a byte, as a matrix of bytes.
View unpacked_zero_points(const Call& call, const Dims& shape) {
  require(call.node.inputs[kZeroPoints].shape == shape,
          "'{}' does not have a 4-bit zero point for each block", call.node.inputs[kZeroPoints].name);
  return ops::unpack_fields(call.stream, call[kZeroPoints], 4, shape);
}

ops::Quantized table_of(const Call& call) {
  const Operand& codes = call.node.inputs[kCodes];
  const int bits = bits_of(call.node);
  const int64_t block = call.node.integer("block_size");
  const Dims shape = table_shape(call.node, codes.constant_shape());
  const int64_t blocks = shape[1] / block;
  const auto matrix = [&](Input input, int64_t columns) {
    return stored_matrix(call, input, shape[0], columns, bits, block);
  };
  ops::Grouped parts{.codes = matrix(kCodes, shape[1] * bits / 8),
                     .bits = bits,
                     .levels = codes.dtype == DType::I8 ? ops::Levels::Signed : ops::Levels::Unsigned,
                     .scales = matrix(kScales, blocks)};
  if (!call.has(kZeroPoints)) {
    parts.zero_point = codes.has_nibbles ? 0 : 1 << (bits - 1);
  } else if (codes.has_nibbles && blocks % 2 != 0) {
    parts.zero_points = unpacked_zero_points(call, parts.scales.shape);
  } else {
    parts.packed_zero_points = matrix(kZeroPoints, ceil_div(blocks * bits, 8));
  }
  return ops::grouped(codes.name, parts);
}

View run(const Call& call) {
  const ops::Quantized table = table_of(call);
  const View indices = call[kIndices];
  const View rows = ops::empty(call.stream, DType::I64, indices.shape);
  call.write(rows, [&](Expression& at) {
    const Value index = at.read(indices);
    return where(index < 0, index + at.extent(table.rows()), index);
  });
  View out = call.result(indices.shape + Dims{table.depth()});
  ops::dequantize(call.stream, call.node.type, call.reshape(out, {rows.numel(), table.depth()}), table,
                  call.reshape(rows, {rows.numel()}));
  return out;
}

void check(const Node& node) {
  const Operand& codes = node.inputs[kCodes];
  const int64_t block = node.integer("block_size");
  require_known_blocks(node, kCodes, bits_of(node), block);
  require<Unsupported>(codes.shape && codes.shape->size() == 2 && node.integer("gather_axis") % 2 == 0 &&
                           node.integer("quantize_axis") % 2 != 0 &&
                           table_shape(node, *codes.shape)[1] % block == 0,
                       "'{}' is not a constant table whose rows are whole {}-bit blocks of {}", codes.name,
                       bits_of(node), block);
  require_nothing_newer(node, kZeroPoints + 1, 1, {"bits", "block_size", "gather_axis", "quantize_axis"});
}

}  // namespace gathered
}  // namespace

Table block_quantization_operators() {
  return {
      {"com.microsoft.GatherBlockQuantized",
       {.run = gathered::run, .check = gathered::check, .takes_nibbles = true}},
      {"com.microsoft.MatMulBnb4", {bits_and_bytes::run, bits_and_bytes::check}},
      {"com.microsoft.MatMulNBits", {n_bits::run, n_bits::check}},
  };
}

}  // namespace pumice::onnx
