#include <bit>

#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/reduce/division.h"
#include "vulkan/kernels/reduce/reducers.h"

namespace pumice::vulkan {
namespace {

/// Where the states of `count` slices of each row are kept between dispatches.
struct Saved {
  graph::StorageRef storage;
  int64_t count = 0;
};

/// One dispatch. With nothing to take it reads the elements, and with nowhere to save it finishes.
struct Stage {
  Division division;
  Saved taken;
  Saved saved;
};

int64_t state_bytes(const graph::Reduce& reduce) {
  return (std::ranges::find(reduce.reducers, graph::Reducer::None) - reduce.reducers.begin()) *
         kReducerStateBytes;
}

Dispatch write_stage(const graph::Reduce& reduce, const graph::Reduce::Ports& ports, const Stage& stage) {
  const auto& [division, taken, saved] = stage;
  const int64_t rows = ports.load.axis_size(0);
  const bool reads = !taken.storage;
  const bool finishes = !saved.storage;
  const bool revisits = finishes && ports.revisit != nullptr;
  const bool four_rows = division.rows_per_team > 1 && Indexing(ports.load).has_vectors(0) &&
                         (ports.revisit == nullptr || Indexing(*ports.revisit).has_vectors(0));
  const std::optional<int> across = four_rows ? std::optional(0) : std::nullopt;
  const std::optional<int> vector_axis = division.along_rows ? std::optional(1) : across;

  KernelWriter out(graph::Reduce::kName);
  if (reads) {
    write_port(out, "x", ports.load, {.vector_axis = vector_axis});
  } else {
    write_port_types(out, "x", ports.load);
  }
  const std::vector<DType> results = write_reducers(out, reduce.reducers, yield_types(ports.load));
  if (finishes) write_port(out, "row", ports.finish, {results, across});
  if (revisits) write_port(out, "y", *ports.revisit, {yield_types(ports.finish), vector_axis, "row_Yields"});

  const int64_t rows_per_team = four_rows ? Indexing::kVectorWidth : 1;
  const int64_t groups_per_slice = ceil_div(rows, division.threads / division.team * rows_per_team);
  out.define("THREADS", division.threads);
  out.define("ALONE", division.team == 1);
  out.define("ROWS", rows_per_team);
  out.define("ALONG_ROWS", division.along_rows ? "true" : "false");
  out.define("READS", reads);
  out.define("FINISHES", finishes);
  out.define("REVISITS", revisits);
  out.define("STATE_BYTES", state_bytes(reduce));
  out.uint_argument("team_bits", std::countr_zero(static_cast<uint64_t>(division.team)));
  out.index_argument("rows", rows, define_index(out, "ROW", ports.load, 0));
  const DType column = define_index(out, "COLUMN", ports.load, 1);
  out.index_argument("columns", ports.load.axis_size(1), column);
  out.index_argument("slice_length", division.slice_length, column);
  out.uint_argument("groups_per_slice", groups_per_slice);
  if (!reads) {
    out.uint_argument("taken_count", taken.count);
    out.address_argument("taken", {taken.storage, {0, taken.storage->bytes}, false});
  }
  if (!finishes) out.address_argument("saved", {saved.storage, {0, saved.storage->bytes}, true});
  out.include("reduce/reduce.glsl");
  Dispatch dispatch = out.finish(groups_per_slice * division.slices);
  if (!reads && !revisits) dispatch.work = taken.storage->bytes * graph::kWorkPerElement;
  return dispatch;
}

}  // namespace

Dispatches lower(const graph::Reduce& reduce, const graph::Reduce::Ports& ports, const Target& target) {
  const int64_t rows = ports.load.axis_size(0);
  const Division division = divide(rows, ports.load.axis_size(1), reduce.along_rows, target.device);
  const auto write = [&](const Stage& stage) { return write_stage(reduce, ports, stage); };
  if (division.slices == 1) return {write({division})};

  const auto room_for = [&](int64_t count) {
    return Saved{std::make_shared<graph::Storage>(rows * count * state_bytes(reduce)), count};
  };
  const Saved slices = room_for(division.slices);
  const Dispatch first = write({division, {}, slices});
  const Division merge = divide_merge(division);
  if (ports.revisit == nullptr) return {first, write({merge, slices})};
  if (!repays_a_merge(division)) return {first, write({division, slices})};
  const Saved merged = room_for(1);
  return {first, write({merge, slices, merged}), write({division, merged})};
}

}  // namespace pumice::vulkan
