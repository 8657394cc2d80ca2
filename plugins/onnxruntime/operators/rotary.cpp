#include "operators/rotary.h"

#include "operators/attending.h"
#include "operators/table.h"

namespace pumice::onnx {
namespace {

Value read_angle(const Call& call, Expression& at, const Rotation& rotation, const View& table) {
  const int rank = rotation.positions ? 2 : 3;
  if (table.rank() != rank || table.shape.back() < rotation.width / 2) {
    fail("expected a cache of {} dimensions and {} angles, but its shape is {}", rank, rotation.width / 2,
         to_string(table.shape));
  }
  const View angles = table.slice(rank - 1, 0, rotation.width / 2);
  if (!rotation.positions) return at.read(angles.repeat(1, 1));
  const ops::Subscript row = row_at(*rotation.positions, table, 0);
  const View first = angles.select(0, 0);
  return at.read(first, ops::follow(at, call.node.type, first, {&row, 1}));
}

/// `x` is the first input, by heads.
View rotated(const Call& call, const View& x, const View& cosines, const View& sines,
             const std::optional<View>& positions) {
  const int64_t width = call.node.find<int64_t>("rotary_embedding_dim").value_or(0);
  const auto [out, heads] = result_by_heads(call, x.shape, call.shape(0).size());
  rotate(call, {cosines, sines, positions, width != 0 ? width : x.shape[3], call.node.flag("interleaved")},
         heads, x);
  return out;
}

View rotary_embedding(const Call& call) {
  const View x = by_heads(call[0], call.node.find<int64_t>("num_heads").value_or(0));
  return rotated(call, x, call[1], call[2], call.optional(3));
}

/// ONNX Runtime's own, in which the caches may tell the number of heads, and one position may stand for a
/// run.
View contributed_rotary_embedding(const Call& call) {
  const int64_t features = 2 * call.of_rank_at_least(2, 2).shape[1];
  const int64_t heads = call.node.flag("num_heads")
                            ? call.node.integer("num_heads")
                            : call.of_rank_at_least(3).shape[2] / std::max<int64_t>(features, 1);
  const View x = by_heads(call[0], heads);
  const View ids = call[1];
  return rotated(call, x, call[2], call[3], ids.rank() < 2 ? counting_from(call, ids, x.shape[2]) : ids);
}

void check_contributed_rotary_embedding(const Node& node) {
  require_nothing_newer(node, 4, 1, {"interleaved", "num_heads", "rotary_embedding_dim", "scale"});
}

}  // namespace

void rotate(const Call& call, const Rotation& rotation, const View& out, const View& x,
            std::span<const ops::Subscript> subscripts) {
  const int64_t width = rotation.width;
  require(width > 0 && width <= x.shape[3] && width % 2 == 0, "{} of {} features cannot be rotated", width,
          x.shape[3]);
  const auto half = [&](const View& view, int number) {
    return rotation.is_interleaved ? view.slice(3, number, width / 2, 2)
                                   : view.slice(3, number * width / 2, width / 2);
  };
  ops::for_each(call.stream, call.node.type, half(out, 0), [&](Expression& at) {
    const Value cosine = read_angle(call, at, rotation, rotation.cosines);
    const Value sine = read_angle(call, at, rotation, rotation.sines);
    const Value real = at.read(half(x, 0));
    const Value imaginary = at.read(half(x, 1));
    const graph::Reach reach = ops::follow(at, call.node.type, out, subscripts);
    at.write(half(out, 0), cosine * real - sine * imaginary, reach);
    at.write(half(out, 1), sine * real + cosine * imaginary, reach);
  });
  if (const int64_t rest = x.shape[3] - width; rest > 0) {
    ops::for_each(call.stream, call.node.type, out.slice(3, width, rest), [&](Expression& at) {
      const Value kept = at.read(x.slice(3, width, rest));
      at.write(out.slice(3, width, rest), kept, ops::follow(at, call.node.type, out, subscripts));
    });
  }
}

ops::Subscript row_at(const View& positions, const View& table, int dim) {
  if (positions.rank() != 2)
    fail("expected a matrix of positions, but got shape {}", to_string(positions.shape));
  return {positions.repeat(1, 1).repeat(3, 1), table.shape[dim], table.strides[dim]};
}

View counting_from(const Call& call, const View& first, int64_t count) {
  require(first.numel() > 0, "it has no position to start from");
  View positions = ops::empty(call.stream, DType::I64, {1, count});
  call.write(positions, [&](Expression& at) {
    const Value start = at.read({first.storage, first.dtype, first.offset});
    return start + at.coordinate(1);
  });
  return positions;
}

Table rotary_operators() {
  return {
      {"RotaryEmbedding", {rotary_embedding}},
      {"com.microsoft.RotaryEmbedding", {contributed_rotary_embedding, check_contributed_rotary_embedding}},
  };
}

}  // namespace pumice::onnx
