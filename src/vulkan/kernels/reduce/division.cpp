#include "vulkan/kernels/reduce/division.h"

#include <bit>

#include "vulkan/kernels/common/indexing.h"
#include "vulkan/kernels/tiles.h"

namespace pumice::vulkan {
namespace {

/// A thread's share of a slice. Fewer is not worth the team's exchange; more loses accuracy.
constexpr int64_t kFewestSerial = 16;
constexpr int64_t kMostSerial = 1024;
/// The share that takes as long as one more dispatch.
constexpr int64_t kDispatchSerial = 64;
/// A saved state takes as long to load and combine as this many elements.
constexpr int64_t kStateSerial = 16;

int64_t power_of_two_from(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

/// The device runs `at_once` groups in a round, and a round that is not full takes as long as one that is.
int64_t count_slices(int64_t groups_per_slice, int64_t serial, int64_t at_once) {
  const int64_t fewest = std::max<int64_t>(ceil_div(serial, kMostSerial), 1);
  const int64_t most = std::max(serial / kFewestSerial, fewest);
  // Rows that fill the device stay whole, and so in its caches for a second pass.
  if (fewest == 1 && groups_per_slice >= at_once) return 1;

  const auto rounds = [&](int64_t slices) { return ceil_div(groups_per_slice * slices, at_once); };
  const auto time = [&](int64_t slices) {
    return rounds(slices) * (ceil_div(serial, slices) + kFewestSerial) + (slices > 1 ? kDispatchSerial : 0);
  };
  int64_t best = fewest;
  for (const int64_t more_rounds : {0, 1, 2}) {
    const int64_t slices = std::min((rounds(fewest) + more_rounds) * at_once / groups_per_slice, most);
    if (time(slices) < time(best)) best = slices;
  }
  return best;
}

}  // namespace

Division divide(int64_t rows, int64_t columns, bool along_rows, const Traits& device) {
  const GroupShape shape = group_shape(device);
  const int64_t at_once = device.compute_units * shape.groups_per_unit;
  const int64_t rows_per_team = along_rows || rows % Indexing::kVectorWidth != 0 ? 1 : Indexing::kVectorWidth;
  const int64_t teams = rows / rows_per_team;

  const int64_t useful = power_of_two_from(columns / kFewestSerial);
  const int64_t to_fill = std::max(ceil_div(at_once * shape.threads, teams), ceil_div(columns, kMostSerial));
  // Along rows a wide team reads whole cache lines. Across them, it is many teams that do.
  const int64_t fewest_teams =
      along_rows ? 1 : std::min({power_of_two_from(teams), shape.threads, int64_t{16}});
  const int64_t wanted = along_rows ? useful : std::min(useful, power_of_two_from(to_fill));
  const int64_t team = std::min(wanted, shape.threads / fewest_teams);

  const int64_t slices =
      count_slices(ceil_div(teams, shape.threads / team), ceil_div(columns, team), at_once);
  const int64_t step = along_rows ? team * Indexing::kVectorWidth : team;
  const int64_t length = round_up(std::max<int64_t>(ceil_div(columns, slices), 1), step);
  return {along_rows, shape.threads, team, rows_per_team, std::max<int64_t>(ceil_div(columns, length), 1),
          length};
}

Division divide_merge(const Division& reading) {
  // There is so little to do that only the longest chain of loads counts.
  const int64_t team = std::clamp(power_of_two_from(reading.slices / 4), reading.team, reading.threads);
  return {reading.along_rows, reading.threads, team, 1, 1, 0};
}

bool repays_a_merge(const Division& reading) {
  const int64_t repeated = reading.slices * kStateSerial;
  return repeated > reading.slice_length && repeated > reading.team * kDispatchSerial;
}

}  // namespace pumice::vulkan
