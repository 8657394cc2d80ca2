// Operators that copy elements to new places.

#include "operators/movement.h"

#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/windows/sliding.h"

namespace pumice::onnx {
namespace {

View concat(const Call& call) {
  std::vector<View> pieces;
  for (size_t index = 0; index < call.size(); ++index) pieces.push_back(call[index]);
  // Exporters give an empty cache any shape.
  const auto is_empty = [](const View& piece) { return piece.numel() == 0; };
  if (!std::ranges::all_of(pieces, is_empty)) std::erase_if(pieces, is_empty);
  return concatenate(call, pieces, dim_of(call.node.integer("axis"), pieces.front().rank()));
}

View tile(const Call& call) {
  View x = call[0];
  const Dims repeats = checked_shape(Dims(call.integers(1)));
  require(repeats.size() == x.rank(), "it has {} repeats for {} dimensions", repeats.size(), x.rank());
  Dims shape = x.shape;
  for (int dim = x.rank() - 1; dim >= 0; --dim) {
    shape[dim] = checked_shape({shape[dim], repeats[dim]}).product();
    if (repeats[dim] != 1) x = x.repeat(dim, repeats[dim]);
  }
  return call.reshape(x, checked_shape(shape));
}

/// The side of a block. Raised to `power`, it must divide each of `dims`.
int64_t block_side(const Call& call, const Dims& dims, int power) {
  const Dims& shape = call.shape(0);
  const int64_t side = call.node.integer("blocksize");
  const auto divides = [&](int64_t dim) { return shape[dim] % (power == 2 ? side * side : side) == 0; };
  if (shape.size() != 4 || side < 1 || side > INT32_MAX || !std::ranges::all_of(dims, divides)) {
    fail("shape {} is not that of images in blocks of {}", to_string(shape), side);
  }
  return side;
}

View depth_to_space(const Call& call) {
  const View x = call[0];
  const int64_t side = block_side(call, {1}, 2);
  const int64_t channels = x.shape[1] / (side * side);
  const bool channel_first = call.node.find<std::string>("mode") == "CRD";
  const Dims depth = channel_first ? Dims{channels, side, side} : Dims{side, side, channels};
  // As (batch, channel, y, y in block, x, x in block).
  const View pixels = call.reshape(x, Dims{x.shape[0]} + depth + x.shape.from(2))
                          .permute(channel_first ? Dims{0, 1, 4, 2, 5, 3} : Dims{0, 3, 4, 1, 5, 2});
  return call.reshape(pixels, {x.shape[0], channels, x.shape[2] * side, x.shape[3] * side});
}

View space_to_depth(const Call& call) {
  const View x = call[0];
  const int64_t side = block_side(call, {2, 3}, 1);
  const Dims small{x.shape[2] / side, x.shape[3] / side};
  const View blocks = call.reshape(x, {x.shape[0], x.shape[1], small[0], side, small[1], side});
  return call.reshape(blocks.permute({0, 3, 5, 1, 2, 4}), Dims{x.shape[0], x.shape[1] * side * side} + small);
}

/// The coordinate from which padding takes its value.
Value folded_back(std::string_view mode, Value coordinate, Value size) {
  if (mode == "edge") return ops::clamp(coordinate, 0, size - 1);
  if (mode == "wrap") return ops::remainder(coordinate, size);
  const Value period = max(2 * size - 2, 1);
  const Value phase = abs(coordinate) % period;
  return where(phase < size, phase, period - phase);
}

View pad(const Call& call) {
  View x = call[0];
  const Integers pads = call.list("pads", 1).value_or(Integers{});
  const Dims dims = call.has(3) ? dims_of(call.integers(3), x.rank()) : Dims::range(0, x.rank());
  require(std::ssize(pads) == 2 * dims.size(), "it has {} pads for {} axes", pads.size(), dims.size());
  Dims shape = x.shape;
  Dims before = Dims::filled(x.rank(), 0);
  for (int index = 0; index < dims.size(); ++index) {
    const int dim = static_cast<int>(dims[index]);
    const int64_t first = pads[index];
    const int64_t last = pads[dims.size() + index];
    shape[dim] += first + last;
    before[dim] = std::max<int64_t>(first, 0);
    // A negative pad crops.
    const int64_t kept = x.shape[dim] + std::min<int64_t>(first, 0) + std::min<int64_t>(last, 0);
    x = x.slice(dim, before[dim] - first, std::max<int64_t>(kept, 0));
  }
  const std::string mode = call.node.text("mode");
  require(mode == "constant" || x.numel() > 0 || shape.product() == 0,
          "an empty tensor has no {} to pad with", mode);
  return call.map(shape, [&](Expression& at) {
    const Value filler =
        call.has(2) ? call.read(at, 2) : at.argument(call.node.find<float>("value").value_or(0), x.dtype);
    if (x.numel() == 0) return filler;
    View source = x;
    graph::Reach reach{.bounds = x.span()};
    for (int dim = 0; dim < x.rank(); ++dim) {
      if (shape[dim] == x.shape[dim]) continue;
      const Value size = at.extent(x.shape[dim]);
      const Value coordinate = at.read(View::coordinates(shape, dim).slice(dim, -before[dim], shape[dim]));
      if (mode == "constant") {
        reach.guard = ops::also(reach.guard, within(coordinate, size));
        source = source.slice(dim, -before[dim], shape[dim]);
      } else {
        reach.shift = reach.shift.value_or(0) + folded_back(mode, coordinate, size) * at.stride(x, dim);
        source = source.slice(dim, 0, 1);
      }
    }
    const Value element = at.read(source, reach);
    return reach.guard ? where(*reach.guard, element, filler) : element;
  });
}

void check_pad(const Node& node) {
  require<Unsupported>(node.version >= 2, "it is from opset 1");
  require_one_of(node, "mode", {"constant", "edge", "reflect", "wrap"});
}

}  // namespace

View concatenate(const Call& call, const std::vector<View>& pieces, int dim) {
  Dims shape = pieces.front().shape;
  shape[dim] = 0;
  for (const View& piece : pieces) {
    if (piece.rank() != shape.size() || piece.shape.slice(0, dim) != shape.slice(0, dim) ||
        piece.shape.from(dim + 1) != shape.from(dim + 1)) {
      fail("shapes {} and {} cannot be joined along axis {}", to_string(pieces.front().shape),
           to_string(piece.shape), dim);
    }
    shape[dim] += piece.shape[dim];
  }
  View out = call.result(shape);
  int64_t first = 0;
  for (const View& piece : pieces) {
    call.copy(out.slice(dim, first, piece.shape[dim]), piece);
    first += piece.shape[dim];
  }
  return out;
}

Table movement_operators() {
  return {
      {"Concat", for_shapes_too({concat})},
      {"DepthToSpace", {depth_to_space}},
      {"Pad", {.run = pad, .check = check_pad, .pattern = Pattern::Gathering}},
      {"SpaceToDepth", {space_to_depth}},
      {"Tile",
       for_shapes_too(
           {tile, [](const Node& node) { require_rank_at_most(Dims::kCapacity / 2, node.inputs[0]); }})},
  };
}

}  // namespace pumice::onnx
