#include "ops/quantized/quantized_formats.h"

#include <fmt/ranges.h>

#include <ranges>

#include "base/check.h"
#include "ops/quantized/unpacking.h"

namespace pumice::ops {
namespace {

/// The `count` bits of `byte` from bit `lowest` on.
Value bits_of(Value byte, Value lowest, int count) {
  return shifted_right(byte, lowest) & ((1 << count) - 1);
}

View as_bytes(std::string_view tensor, std::string_view format, View view) {
  require(view.rank() == 2 && (view.dtype == DType::U8 || view.dtype == DType::I8),
          "{} is not {}: expected a matrix of bytes, but got {} of shape {}", tensor, format,
          name_of(view.dtype), to_string(view.shape));
  view.dtype = DType::U8;
  return view;
}

constexpr int kRunBits = 8;

Value decoded_scale(Expression& at, const GroupReader& read, const View& codes, const CodedScales& coded) {
  const Value number = read(View::positions(codes.shape), std::nullopt);
  const Value run = shifted_right(number, kRunBits);
  return entry(at, coded.code_book, read(codes, std::nullopt)) * entry(at, coded.run_scales, run) +
         at.read(coded.offset);
}

/// Reads what a block of GGUF's says of its current group. `steps` has a stride for each dimension of a
/// block's groups.
class Block {
 public:
  Block(const View& blocks, const Dims& groups, const GroupReader& read)
      : blocks_(blocks), shape_(blocks.shape.slice(0, 2) + groups), read_(read) {}

  Value half(int64_t byte) const { return number(DType::F16, byte, Dims::filled(shape_.size() - 2, 0)); }
  Value byte(int64_t first, const Dims& steps) const { return number(DType::U8, first, steps); }
  Value number(DType type, int64_t byte, const Dims& steps) const {
    const int64_t size = size_of(type);
    return read_({blocks_.storage, type, (blocks_.offset + byte) / size, shape_,
                  Dims{blocks_.strides[0] / size, blocks_.strides[1] / size} + steps},
                 std::nullopt);
  }
  Value count(const Dims& steps) const {
    return read_({nullptr, DType::I32, 0, shape_, Dims{0, 0} + steps}, std::nullopt);
  }

 private:
  const View& blocks_;
  Dims shape_;
  const GroupReader& read_;
};

Affine scale_alone(const Block& block) { return {block.half(0)}; }

Affine scale_and_minimum(const Block& block) { return {block.half(0), std::nullopt, block.half(2)}; }

Affine q2_k(const Block& block) {
  const Value both = block.byte(0, {1});
  return {block.half(80) * (both & 15), std::nullopt, -(block.half(82) * bits_of(both, 4, 4))};
}

Affine q3_k(const Block& block) {
  const Value low = bits_of(block.byte(96, {0, 4, 1}), block.count({4, 0, 0}), 4);
  const Value high = bits_of(block.byte(104, {0, 0, 1}), block.count({4, 2, 0}), 2);
  return {block.half(108) * (low + high * 16 - 32)};
}

/// The first four groups have their six bits in a byte each. The others have four in the last bytes, and two
/// on top of the first groups'.
Affine q4_k(const Block& block) {
  const Value is_late = block.count({1}) >= 4;
  const auto [before, own, after] = std::array{block.byte(0, {1}), block.byte(4, {1}), block.byte(8, {1})};
  const Value scale = where(is_late, (after & 15) | (shifted_right(before, 2) & 48), own & 63);
  const Value minimum = where(is_late, shifted_right(after, 4) | (shifted_right(own, 2) & 48), after & 63);
  return {block.half(0) * scale, std::nullopt, -(block.half(2) * minimum)};
}

Affine q6_k(const Block& block) { return {block.half(208) * block.number(DType::I8, 192, {1})}; }

struct BlockFormat {
  struct Plane {
    int64_t first_byte = 0;
    int bits = 0;
    int64_t run = 1;
  };

  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Plane low;
  Plane high;
  uint8_t zero_point;
  Dims groups;
  Affine (*affine)(const Block&);
};

const std::vector<BlockFormat>& block_formats() {
  // clang-format off
  static const std::vector<BlockFormat> formats{
    // name  elements  bytes  low           high          zero  groups     affine
    {"Q4_0", 32,       18,    {2, 4, 16},   {},           8,    {},        scale_alone},
    {"Q4_1", 32,       20,    {4, 4, 16},   {},           0,    {},        scale_and_minimum},
    {"Q5_0", 32,       22,    {6, 4, 16},   {2, 1, 1},    16,   {},        scale_alone},
    {"Q5_1", 32,       24,    {8, 4, 16},   {4, 1, 1},    0,    {},        scale_and_minimum},
    {"Q8_0", 32,       34,    {2, 8, 32},   {},           0,    {},        scale_alone},
    {"Q2_K", 256,      84,    {16, 2, 32},  {},           0,    {16},      q2_k},
    {"Q3_K", 256,      110,   {32, 2, 32},  {0, 1, 32},   4,    {2, 2, 4}, q3_k},
    {"Q4_K", 256,      144,   {16, 4, 32},  {},           0,    {8},       q4_k},
    {"Q5_K", 256,      176,   {48, 4, 32},  {16, 1, 32},  0,    {8},       q4_k},
    {"Q6_K", 256,      210,   {0, 4, 64},   {128, 2, 32}, 32,   {16},      q6_k},
  };
  // clang-format on
  return formats;
}

}  // namespace

Quantized grouped(std::string_view tensor, const Grouped& parts) {
  const int bits = parts.bits;
  const std::string format = fmt::format("in groups of {}-bit codes", bits);
  require(bits == 2 || bits == 4 || bits == 8, "{} is {}, but codes have 2, 4 or 8 bits", tensor, format);
  const View codes = as_bytes(tensor, format, parts.codes);
  const Dims& shape = parts.scales.shape;
  require(shape.size() == 2 && shape[0] == codes.shape[0] && shape[1] > 0 && codes.shape[1] > 0 &&
              codes.shape[1] % shape[1] == 0,
          "{} is not {}: scales of shape {} do not cut bytes of shape {} into equal groups", tensor, format,
          to_string(shape), to_string(codes.shape));
  const auto require_part = [&](std::string_view role, const std::optional<View>& part, const Dims& wanted) {
    const auto fits = [&](int64_t size, int64_t whole) {
      return size == whole || (size == 1 && wanted == shape);
    };
    require(!part || std::ranges::equal(part->shape, wanted, fits),
            "{} is not {}: expected {} of shape {}, but got {}", tensor, format, role, to_string(wanted),
            part ? to_string(part->shape) : "");
  };
  require_part("zero points", parts.zero_points, shape);
  require_part("offsets", parts.offsets, shape);
  require_part("packed zero points", parts.packed_zero_points, {shape[0], ceil_div(shape[1] * bits, 8)});
  require_part("a code book", parts.code_book, {1 << bits});
  if (const std::optional<CodedScales>& coded = parts.coded_scales) {
    require(parts.scales.dtype == DType::U8, "{} is not {}: coded scales are uint8", tensor, format);
    require_part("the scales' code book", coded->code_book, {256});
    require_part("the scales' own scales", coded->run_scales, {ceil_div(shape.product(), 1 << kRunBits)});
    require_part("the scales' offset", coded->offset, {});
  }

  const auto unpack_zero_point = [parts, bits](Expression& at, const GroupReader& read, View bytes) {
    bytes.dtype = DType::U8;
    const Value first_bit = read(View::coordinates(parts.scales.shape, 1), std::nullopt) * bits;
    const Value shift = shifted_right(first_bit, 3) * at.stride(bytes, 1);
    const Value lowest = parts.high_first ? 8 - bits - (first_bit & 7) : first_bit & 7;
    const Value code = bits_of(read(bytes.slice(1, 0, 1), shift), lowest, bits);
    return parts.levels == Levels::Signed ? code - (code & (1 << (bits - 1))) * 2 : code;
  };
  const auto common_zero_point =
      static_cast<uint8_t>(parts.zero_points || parts.packed_zero_points ? 0 : parts.zero_point);
  const auto affine = [=](Expression& at, const GroupReader& read) {
    Affine result{parts.coded_scales ? decoded_scale(at, read, parts.scales, *parts.coded_scales)
                                     : read(parts.scales, std::nullopt)};
    if (parts.zero_points) result.zero_point = read(*parts.zero_points, std::nullopt);
    if (parts.packed_zero_points) result.zero_point = unpack_zero_point(at, read, *parts.packed_zero_points);
    if (parts.offsets) result.offset = read(*parts.offsets, std::nullopt);
    return result;
  };
  return {{{codes.repeat(1, 1), bits, 1, parts.high_first}},
          parts.levels,
          parts.code_book,
          common_zero_point,
          {shape[1]},
          affine};
}

Quantized gguf(std::string_view tensor, std::string_view format, const View& blocks) {
  const auto found = std::ranges::find(block_formats(), format, &BlockFormat::name);
  require(found != block_formats().end(), "{} is in the format {}, but Pumice reads only {}", tensor, format,
          fmt::join(block_formats() | std::views::transform(&BlockFormat::name), ", "));
  const View bytes = as_bytes(tensor, format, blocks);
  require(bytes.shape[1] > 0 && bytes.shape[1] % found->bytes == 0,
          "{} is not {}: its rows have {} bytes, and a block has {}", tensor, format, bytes.shape[1],
          found->bytes);
  require(
      bytes.strides[1] == 1 && bytes.offset % 2 == 0 && (bytes.strides[0] % 2 == 0 || bytes.shape[0] == 1),
      "{} is not {}: each row must be contiguous, and start at an even byte", tensor, format);

  const View split = bytes.split(1, bytes.shape[1] / found->bytes);
  Quantized weights{.levels = found->low.bits == 8 ? Levels::Signed : Levels::Unsigned,
                    .zero_point = found->zero_point,
                    .groups = Dims{split.shape[1]} + found->groups,
                    .affine = [split, found](Expression& /*at*/, const GroupReader& read) {
                      return found->affine({split, found->groups, read});
                    }};
  for (const auto& [first_byte, bits, run] : {found->low, found->high}) {
    if (bits > 0)
      weights.planes.push_back({split.slice(2, first_byte, found->elements * bits / 8), bits, run});
  }
  return weights;
}

}  // namespace pumice::ops
