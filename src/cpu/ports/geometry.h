#pragma once

#include <optional>

#include "cpu/ports/tracks.h"

namespace pumice::cpu {

/// A port's dimensions, as few as its tracks allow, and the one that vectors run along.
struct Geometry {
  /// Changes the strides of `tracks` to match.
  Geometry(const graph::Port& port, const Dims& usual, std::vector<Track>& tracks);

  /// Whether `track` is read eight vectors at a time, and turned.
  bool transposes(const Track& track) const { return turned_dim && can_turn(track, lane_dim, *turned_dim); }
  static bool can_turn(const Track& track, int lane_dim, int dim);

  Dims shape;
  /// How far each dimension's coordinate moves the flat index of its axis.
  Dims pitches;
  /// The first dimension of each axis, and then the rank.
  Dims first_dims;
  int lane_dim = 0;
  /// Where a track that is scattered along the lanes lies side by side, so that a strip's vectors should too.
  std::optional<int> turned_dim;
  /// Roughly the cycles that it takes for each vector's worth of elements.
  double cost = 0;
};

}  // namespace pumice::cpu
