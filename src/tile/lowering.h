#pragma once

#include "tile/point.h"

namespace pumice::tile {

/// A contraction that is about to be queued. Its output has a place.
struct Job {
  ops::Stream& stream;
  const Computation& computation;
  const Places& places;
  const SolvedContraction& contraction;
  Access output;

  const graph::View& place_of(const Access& access) const { return tile::place_of(places, access.tensor); }
  Point point(graph::Expression& at, const Dims& own) const {
    return {at, computation, places, contraction.loops.sizes, own};
  }
};

/// The loops of a sum of products `a * b`, by which of the two they move through.
struct ProductLoops {
  Dims both;
  Dims only_a;
  Dims only_b;
  Dims summed;
};

ProductLoops sort_loops(const Loops& loops, const Access& a, const Access& b);

/// Likewise for a convolution. Each of the last four holds one loop or none.
struct ConvolutionLoops {
  Access image;
  Access filter;
  /// For each axis that slides: the image's dimension, and the two loops along it.
  Dims dims;
  Dims positions;
  Dims taps;
  Dims batch;
  Dims group;
  Dims filters;
  Dims channel;
};

/// `tensor` must be a sum of products.
std::optional<ConvolutionLoops> find_convolution(const Computation& computation, TensorId tensor);

/// Whether some points of its loops break a constraint, or lie outside an operand.
bool skips_terms(const Computation& computation, const SolvedContraction& contraction);
/// Whether it is a matrix product or a convolution, whose operands must then have places.
bool is_product(const Computation& computation, TensorId tensor);
/// Whether its loops are just its dimensions, and every point counts. Then it can do without a place.
bool is_pointwise(const Computation& computation, TensorId tensor);

/// Queues any contraction, as the best of the forms below.
void lower_contraction(const Job& job);
void lower_product(const Job& job);
void lower_convolution(const Job& job, const ConvolutionLoops& loops);

/// A tensor to compute, and where to.
struct Target {
  TensorId tensor;
  graph::View place;
};

/// Which tensors it takes to compute `targets`, where those that `is_known` are at hand.
std::vector<bool> find_needed(const Computation& computation, const std::vector<bool>& is_known,
                              std::span<const TensorId> targets);

/// Queues what it takes to compute `targets` from the tensors that already have a place.
void execute(ops::Stream& stream, const Computation& computation, Places places,
             std::span<const Target> targets);

}  // namespace pumice::tile
