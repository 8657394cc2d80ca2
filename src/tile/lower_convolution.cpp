#include "ops/windows/correlation.h"
#include "tile/lowering.h"

namespace pumice::tile {
namespace {

using graph::View;

constexpr int kMostSlidingDims = 3;

bool stays_inside(std::span<const Affine> subscripts, const Dims& shape, const Loops& loops) {
  return guards_among(limits_of(subscripts, shape), loops.sizes).empty();
}

std::optional<ConvolutionLoops> match(const Computation& computation, const Loops& loops, const Access& image,
                                      const Access& filter) {
  const ProductLoops sorted = sort_loops(loops, image, filter);
  ConvolutionLoops found{.image = image, .filter = filter, .group = sorted.both, .filters = sorted.only_b};
  const auto is_in_one_subscript = [&](size_t loop) {
    return std::ranges::count_if(image.subscripts,
                                 [&](const Affine& each) { return each.weight(loop) != 0; }) == 1;
  };
  const Dims& shape = computation[image.tensor].type.shape;
  for (int dim = 0; dim < shape.size(); ++dim) {
    const Affine& subscript = image.subscripts[dim];
    const std::vector<size_t> moved = subscript.variables();
    const auto position = static_cast<int64_t>(moved.empty() ? 0 : moved.front());
    const auto tap = static_cast<int64_t>(moved.empty() ? 0 : moved.back());
    // With more taps than positions it is a filter's gradient, which is best left a plain product.
    const bool slides = moved.size() == 2 && sorted.only_a.contains(position) &&
                        sorted.summed.contains(tap) && subscript.weight(position) > 0 &&
                        std::ranges::all_of(moved, is_in_one_subscript) &&
                        loops.sizes[tap] <= std::max<int64_t>(loops.sizes[position], 3);
    if (slides) {
      found.dims.push_back(dim);
      found.positions.push_back(position);
      found.taps.push_back(tap);
    } else if (!stays_inside({&subscript, 1}, {shape[dim]}, loops)) {
      return std::nullopt;
    }
  }
  for (const int64_t loop : sorted.only_a) {
    if (!found.positions.contains(loop)) found.batch.push_back(loop);
  }
  for (const int64_t loop : sorted.summed) {
    if (!found.taps.contains(loop)) found.channel.push_back(loop);
  }
  const int most =
      std::max({found.batch.size(), found.group.size(), found.filters.size(), found.channel.size()});
  const bool fits = most <= 1 && !found.dims.empty() && found.dims.size() <= kMostSlidingDims &&
                    stays_inside(filter.subscripts, computation[filter.tensor].type.shape, loops);
  return fits ? std::optional(found) : std::nullopt;
}

/// `view` with a dimension for each of the three, which hold one loop or none, and then for each of `rest`.
View arrange(const View& view, const std::array<Dims, 3>& leading, const Dims& rest) {
  View arranged = view.permute(leading[0] + leading[1] + leading[2] + rest);
  for (int dim = 0; dim < 3; ++dim) {
    if (leading[dim].empty()) arranged = arranged.repeat(dim, 1);
  }
  return arranged;
}

}  // namespace

std::optional<ConvolutionLoops> find_convolution(const Computation& computation, TensorId tensor) {
  const TensorType& type = computation[tensor].type;
  const auto& [stated, loops, pattern] = std::get<SolvedContraction>(computation[tensor].definition);
  const Access& a = pattern.operands[0];
  const Access& b = pattern.operands[1];
  if (computation[a.tensor].type.dtype != type.dtype || computation[b.tensor].type.dtype != type.dtype ||
      !is_float(type.dtype) || !stays_inside(pattern.output, type.shape, loops)) {
    return std::nullopt;
  }
  const std::optional<ConvolutionLoops> found = match(computation, loops, a, b);
  return found ? found : match(computation, loops, b, a);
}

void lower_convolution(const Job& job, const ConvolutionLoops& loops) {
  const Dims& sizes = job.contraction.loops.sizes;
  const auto located = [&](const Access& access) {
    return locate(job.place_of(access), access.subscripts, sizes);
  };
  // The image keeps its own sliding dimensions.
  Access corner = loops.image;
  for (const int64_t dim : loops.dims) corner.subscripts[dim] = {};
  ops::Correlation correlation{
      .name = "tile_convolution",
      .image = arrange(located(corner), {loops.batch, loops.group, loops.channel}, {}),
      .filter = arrange(located(loops.filter), {loops.group, loops.filters, loops.channel}, loops.taps),
      .output = arrange(located(job.output), {loops.batch, loops.group, loops.filters}, loops.positions)};

  const View& image = job.place_of(loops.image);
  for (int axis = 0; axis < loops.dims.size(); ++axis) {
    const int64_t dim = loops.dims[axis];
    const Affine& subscript = loops.image.subscripts[dim];
    const int64_t dilation = subscript.weight(loops.taps[axis]);
    // Taps that run backwards are those of the flipped filter.
    const int64_t first = subscript.offset + std::min<int64_t>(dilation, 0) * (sizes[loops.taps[axis]] - 1);
    if (dilation < 0) correlation.filter = correlation.filter.flip(3 + axis);
    correlation.image.shape.push_back(image.shape[dim]);
    correlation.image.strides.push_back(image.strides[dim]);
    correlation.sliding.stride.push_back(subscript.weight(loops.positions[axis]));
    correlation.sliding.padding.push_back(-first);
    correlation.sliding.dilation.push_back(std::abs(dilation));
  }
  ops::correlate(job.stream, correlation, std::nullopt, ops::Precision::AsSet);
}

}  // namespace pumice::tile
