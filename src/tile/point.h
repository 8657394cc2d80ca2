#pragma once

#include "ops/map.h"
#include "tile/computation.h"

namespace pumice::tile {

/// Where each tensor of a computation is. One that has no place is worked out wherever it is read.
using Places = std::vector<std::optional<graph::View>>;

/// The tensor must have one.
const graph::View& place_of(const Places& places, TensorId tensor);

/// The elements of `tensor` at `subscripts`, as an array with a dimension for each loop. It hangs over the
/// tensor's edges wherever the subscripts do.
graph::View locate(const graph::View& tensor, std::span<const Affine> subscripts, const Dims& sizes);

/// A point of a contraction's loops, inside one port.
class Point {
 public:
  /// Nothing stands for true at every point.
  using Guard = std::optional<graph::Value>;

  /// The port's dimensions are the loops that `own` lists. What it reads may depend on no others.
  Point(graph::Expression& at, const Computation& computation, const Places& places, const Dims& sizes,
        const Dims& own)
      : at_(at), computation_(computation), places_(places), sizes_(sizes), own_(own) {}

  Guard meets(std::vector<Constraint> constraints);
  Guard is_inside(const Access& access);

  /// Outside the tensor it touches no memory, and gives zero if the tensor has a place.
  graph::Value read(const Access& access) { return read(access, is_inside(access)); }
  graph::Value read(const Access& access, const Guard& inside);
  /// Does nothing outside the tensor.
  void write(const Access& access, graph::Value value);
  graph::Value evaluate(const Term& term, std::span<const graph::Value> operands);

 private:
  graph::Value recompute(const Access& access, const Guard& inside);

  graph::Expression& at_;
  const Computation& computation_;
  const Places& places_;
  Dims sizes_;
  Dims own_;
  std::vector<std::pair<Access, graph::Value>> known_;
};

}  // namespace pumice::tile
