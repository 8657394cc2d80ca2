#include "cpu/ports/geometry.h"

#include "cpu/simd/steps.h"

namespace pumice::cpu {
namespace {

/// Roughly the cycles that it takes to move one vector of `track`.
double cost_of(const Track& track, int lane_dim, bool is_turned) {
  const int64_t stride = track.element_stride(lane_dim);
  if (track.source == Track::Source::Index || stride == 1 || (stride == 0 && !track.writes)) return 1;
  if (is_turned || (stride == -1 && !track.writes && size_of(track.type) == 4) ||
      (stride == 2 && (!track.writes || track.type == DType::F32)))
    return 3.5;
  return simd::lanes() * (track.writes || size_of(track.type) != 4 ? 1.5 : 1);
}

}  // namespace

bool Geometry::can_turn(const Track& track, int lane_dim, int dim) {
  const int64_t stride = track.element_stride(lane_dim);
  return track.source != Track::Source::Index && !track.writes && !track.roams && !track.reaches_far &&
         (size_of(track.type) == 4 || size_of(track.type) == 2) && stride != 0 && stride != 1 &&
         track.element_stride(dim) == 1;
}

Geometry::Geometry(const graph::Port& port, const Dims& usual, std::vector<Track>& tracks) {
  Dims kept;
  for (int axis = 0; axis < port.axis_ranks.size(); ++axis) {
    first_dims.push_back(shape.size());
    for (int dim = port.first_dim(axis); dim < port.first_dim(axis + 1); ++dim) {
      const auto continues = [&](const Track& track) {
        return track.strides[kept.back()] == track.strides[dim] * port.shape[dim];
      };
      if (port.shape[dim] == 1) continue;
      if (shape.size() > first_dims.back() && std::ranges::all_of(tracks, continues)) {
        shape[shape.size() - 1] *= port.shape[dim];
        kept[kept.size() - 1] = dim;
      } else {
        shape.push_back(port.shape[dim]);
        kept.push_back(dim);
      }
    }
  }
  if (kept.empty()) shape.push_back(1);
  for (Track& track : tracks) {
    track.strides = kept.empty() ? Dims{track.unit()} : track.strides.pick(kept);
    track.dims_by_stride = Dims::range(0, shape.size());
    std::ranges::sort(track.dims_by_stride, {}, [&](int64_t dim) { return std::abs(track.strides[dim]); });
  }
  first_dims.push_back(shape.size());

  Dims extents;
  for (int axis = 0; axis + 1 < first_dims.size(); ++axis) {
    const Dims own = shape.slice(static_cast<int>(first_dims[axis]), static_cast<int>(first_dims[axis + 1]));
    for (int dim = 0; const int64_t pitch : contiguous_strides(own)) {
      pitches.push_back(pitch);
      extents.push_back(std::max<int64_t>(std::min(own[dim++], ceil_div(usual[axis], pitch)), 1));
    }
  }

  for (int candidate = shape.size(); candidate-- > 0;) {
    std::optional<int> turned;
    for (int dim = 0; dim < shape.size(); ++dim) {
      const auto turns = [&](const Track& track) { return can_turn(track, candidate, dim); };
      if (extents[dim] >= 4 && std::ranges::any_of(tracks, turns)) turned = dim;
    }
    double per_vector = 1 + 0.5 * static_cast<double>(port.code.size() - port.accesses.size());
    for (const Track& track : tracks)
      per_vector += cost_of(track, candidate, turned && can_turn(track, candidate, *turned));
    const int64_t extent = extents[candidate];
    const double total =
        per_vector * static_cast<double>(round_up(extent, simd::lanes())) / static_cast<double>(extent);
    if (cost != 0 && total >= cost) continue;
    cost = total;
    lane_dim = candidate;
    turned_dim = turned;
  }
}

}  // namespace pumice::cpu
