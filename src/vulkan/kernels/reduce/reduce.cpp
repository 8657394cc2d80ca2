#include <bit>

#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/reduce/reducers.h"

namespace pumice::vulkan {
namespace {

/// A thread's share of a slice. Fewer is not worth the team's exchange; more loses accuracy.
constexpr int64_t kFewestSerial = 16;
constexpr int64_t kMostSerial = 1024;

/// How rows are divided. This fixes the order of every sum, so it depends on sizes and the device alone.
struct Division {
  int64_t threads;
  int64_t team;
  int64_t slices;
  int64_t slice_length;
};

int64_t power_of_two_from(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

Division divide(int64_t rows, int64_t columns, bool along_rows, const Traits& device) {
  const GroupShape shape = group_shape(device);
  const int64_t busy_threads = device.compute_units * shape.groups_per_unit * shape.threads;
  const int64_t useful = power_of_two_from(columns / kFewestSerial);
  const int64_t to_fill = std::max(ceil_div(busy_threads, rows), ceil_div(columns, kMostSerial));
  // Along rows a wide team reads whole cache lines. Across them, it is many teams that do.
  const int64_t fewest_teams =
      along_rows ? 1 : std::min({power_of_two_from(rows), shape.threads, int64_t{16}});
  const int64_t wanted = along_rows ? useful : std::min(useful, power_of_two_from(to_fill));
  const int64_t team = std::min(wanted, shape.threads / fewest_teams);

  // A second dispatch has to earn its cost.
  const int64_t most_slices = std::max<int64_t>(columns / (team * 4 * kFewestSerial), 1);
  const int64_t slices = std::min(ceil_div(to_fill, team), most_slices);
  const int64_t length =
      round_up(std::max<int64_t>(ceil_div(columns, slices), 1), team * Indexing::kVectorWidth);
  return {shape.threads, team, std::max<int64_t>(ceil_div(columns, length), 1), length};
}

struct Stage {
  bool reads;
  bool finishes;
};

Dispatch write_stage(const graph::Reduce& reduce, const graph::Reduce::Ports& ports, const Division& division,
                     Stage stage, const graph::StorageRef& partials) {
  const int64_t rows = ports.load.axis_size(0);
  const bool revisits = ports.revisit != nullptr;
  const bool four_rows = !reduce.along_rows && Indexing(ports.load).has_vectors(0) &&
                         (!revisits || Indexing(*ports.revisit).has_vectors(0));
  const std::optional<int> across = four_rows ? std::optional(0) : std::nullopt;
  const std::optional<int> vector_axis = reduce.along_rows ? std::optional(1) : across;

  KernelWriter out(graph::Reduce::kName);
  if (stage.reads) {
    write_port(out, "x", ports.load, {.vector_axis = vector_axis});
  } else {
    write_port_types(out, "x", ports.load);
  }
  const std::vector<DType> results = write_reducers(out, reduce.reducers, yield_types(ports.load));
  if (stage.finishes) {
    write_port(out, "row", ports.finish, {results, across});
    if (revisits) {
      write_port(out, "y", *ports.revisit, {yield_types(ports.finish), vector_axis, "row_Yields"});
    }
  }

  const int64_t rows_per_team = four_rows ? Indexing::kVectorWidth : 1;
  const int64_t groups_per_slice = ceil_div(rows, division.threads / division.team * rows_per_team);
  out.define("THREADS", division.threads);
  out.define("ALONE", division.team == 1);
  out.define("ROWS", rows_per_team);
  out.define("ALONG_ROWS", reduce.along_rows ? "true" : "false");
  out.define("READS", stage.reads);
  out.define("FINISHES", stage.finishes);
  out.define("REVISITS", revisits);
  out.uint_argument("team_bits", std::countr_zero(static_cast<uint64_t>(division.team)));
  out.index_argument("rows", rows, define_index(out, "ROW", ports.load, 0));
  const DType column = define_index(out, "COLUMN", ports.load, 1);
  out.index_argument("columns", ports.load.axis_size(1), column);
  out.index_argument("slice_length", division.slice_length, column);
  out.uint_argument("groups_per_slice", groups_per_slice);
  if (partials) {
    out.define("STATE_BYTES", partials->bytes / (rows * division.slices));
    out.uint_argument("slices", division.slices);
    out.address_argument("partials", {partials, {0, partials->bytes}, !stage.finishes});
  }
  out.include("reduce/reduce.glsl");
  return out.finish(groups_per_slice * (stage.reads || revisits ? division.slices : 1));
}

}  // namespace

Dispatches lower(const graph::Reduce& reduce, const graph::Reduce::Ports& ports, const Target& target) {
  const int64_t rows = ports.load.axis_size(0);
  const Division division = divide(rows, ports.load.axis_size(1), reduce.along_rows, target.device);
  if (division.slices == 1)
    return {write_stage(reduce, ports, division, {.reads = true, .finishes = true}, nullptr)};

  const int64_t reducers = std::ranges::find(reduce.reducers, graph::Reducer::None) - reduce.reducers.begin();
  const auto partials =
      std::make_shared<graph::Storage>(rows * division.slices * reducers * kReducerStateBytes);
  return {write_stage(reduce, ports, division, {.reads = true, .finishes = false}, partials),
          write_stage(reduce, ports, division, {.reads = false, .finishes = true}, partials)};
}

}  // namespace pumice::vulkan
