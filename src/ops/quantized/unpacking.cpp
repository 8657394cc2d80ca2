#include "ops/quantized/unpacking.h"

#include <set>

#include "base/check.h"
#include "ops/elementwise/float8.h"

namespace pumice::ops {
namespace {

Value shifted_left(Value bits, Value count) { return Expression::apply(graph::Op::ShiftLeft, {bits, count}); }

Unpacking::Field field_of(const BitPlane& plane, int64_t word) {
  const View& bytes = plane.bytes;
  const auto is_aligned = [&] {
    return bytes.strides[2] == 1 &&
           (bytes.offset | bytes.strides[0] | bytes.strides[1] | bytes.shape[2]) % word == 0;
  };
  while (word > 1 && !is_aligned()) word /= 2;

  // A word holds several runs, or else a run has several words.
  const int64_t fields = 8 / plane.bits;
  const int64_t runs_in_word = std::max<int64_t>(word / plane.run, 1);
  const int64_t words_in_run = std::max<int64_t>(plane.run / word, 1);
  const Dims shape = bytes.shape.slice(0, 2) + Dims{bytes.shape[2] / (word * words_in_run), runs_in_word,
                                                    fields, words_in_run, word / runs_in_word};
  const int64_t step = bytes.strides[2];
  const DType type = word == 4 ? DType::I32 : word == 2 ? DType::I16 : DType::U8;
  const View words{bytes.storage,
                   type,
                   bytes.offset / word,
                   shape,
                   {bytes.strides[0] / word, bytes.strides[1] / word, words_in_run * step, 0, 0, step, 0}};
  const View shifts{nullptr, DType::I32, 0, shape, {0, 0, 0, 8 * plane.run, plane.bits, 0, 8}};
  return {words, plane.high_first ? shifts.flip(4) : shifts, plane.bits};
}

View reshaped(const View& view, const Dims& shape) {
  const std::optional<View> result = view.reshape(shape);
  invariant(result.has_value(), "the cuts only split dimensions");
  return result.value();  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace

Value entry(Expression& at, const View& table, Value index) {
  const Value shift = table.strides[0] == 1 ? index : index * at.stride(table, 0);
  return at.read(table.select(0, 0), {.shift = shift, .bounds = table.span()});
}

Unpacking::Unpacking(const Quantized& weights, int64_t widest_word) : weights_(weights) {
  std::set<int64_t, std::greater<>> lengths{1};
  const auto add_lengths = [&](const Dims& sizes) {
    for (int dim = 0; dim < sizes.size(); ++dim) lengths.insert(sizes.from(dim).product());
  };
  add_lengths(weights.groups + Dims{weights.group_length()});
  for (const BitPlane& plane : weights.planes) {
    // A word that straddled groups could not be cut with them.
    int64_t word = widest_word;
    while (word > 1 && weights.group_length() % (plane.run == 1 ? word * 8 / plane.bits : word) != 0)
      word /= 2;
    add_lengths(fields_.emplace_back(field_of(plane, word)).words.shape.from(1));
  }
  for (int64_t outer = weights.depth(); const int64_t length : lengths) {
    invariant(outer % length == 0, "groups and runs nest");
    cuts_.push_back(std::exchange(outer, length) / length);
  }
  // The first is always 1, and stays only to leave a dimension outside the words.
  if (cuts_.size() > 1 && fields_.front().words.shape.slice(1, 3).product() > 1) cuts_.erase(0);
  for (Field& field : fields_) field = {cut(field.words), cut(field.shifts), field.bits};
}

View Unpacking::cut(const View& matrix) const { return reshaped(matrix, Dims{matrix.shape[0]} + cuts_); }

View Unpacking::spread(const View& by_group) const {
  const View whole = by_group.expand(Dims{weights_.rows()} + weights_.groups);
  return cut(whole.repeat(whole.rank(), weights_.group_length()));
}

Value Unpacker::read(const View& whole, const Placement& place, std::optional<Value> shift) {
  invariant(!row_ || whole.storage || whole.strides[0] == 0 || whole.shape[0] == 1,
            "chosen rows need not know their numbers");
  View view = place(whole);
  if (!view.storage && view.span().size() == size_of(view.dtype))
    return at_.constant(view.offset, view.dtype);
  const auto is_same = [&](const auto& earlier) { return earlier.first.same_elements(view); };
  if (const auto found = std::ranges::find_if(reads_, is_same); !shift && found != reads_.end())
    return found->second;

  graph::Reach reach{.shift = shift};
  if (row_ && view.storage && whole.strides[0] != 0) {
    const Value stride = at_.stride(whole, 0);
    reach = {row_->valid, row_->number.to(stride.type()) * stride + shift.value_or(0)};
  }
  const Value value = at_.read(view, reach);
  if (!shift) reads_.emplace_back(std::move(view), value);
  return value;
}

Value Unpacker::level(const Placement& place) {
  Value code = 0;
  int bits = 0;
  for (const Unpacking::Field& field : unpacking_.fields()) {
    Value own = read(field.words, place);
    if (field.bits < 8 * size_of(field.words.dtype))
      own = shifted_right(own, read(field.shifts, place)) & ((1 << field.bits) - 1);
    code = bits > 0 ? code | shifted_left(own, bits) : own;
    bits += field.bits;
  }
  const Quantized& weights = unpacking_.weights();
  if (weights.code_book) return entry(at_, *weights.code_book, code);
  const int half = 1 << (bits - 1);
  if (weights.levels == Levels::Signed) return Expression::apply(graph::Op::Xor, {code, half}) - half;
  if (weights.levels == Levels::Unsigned) return code;
  return from_float8(code, weights.levels == Levels::Float8E4M3 ? Float8::E4M3 : Float8::E5M2);
}

const Affine& Unpacker::affine(const Placement& place) {
  const Quantized& weights = unpacking_.weights();
  const int64_t group = place(unpacking_.spread(View::positions(weights.groups))).offset;
  const auto found = std::ranges::find(affines_, group, &std::pair<int64_t, Affine>::first);
  if (found != affines_.end()) return found->second;
  const auto read_group = [&](const View& view, std::optional<Value> shift) {
    return read(unpacking_.spread(view), place, shift);
  };
  return affines_.emplace_back(group, weights.affine(at_, read_group)).second;
}

Value Unpacker::element(const Placement& place) {
  Value value = level(place);
  const auto& [scale, zero_point, offset] = affine(place);
  if (const int common = unpacking_.weights().zero_point) value = value - common;
  if (zero_point) value = value - *zero_point;
  value = value.to(DType::F32) * scale.to(DType::F32);
  return offset ? value + offset->to(DType::F32) : value;
}

}  // namespace pumice::ops
