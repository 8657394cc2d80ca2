#include <bit>

#include "vulkan/kernels/common/glsl_types.h"
#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"

namespace pumice::vulkan {
namespace {

using graph::Factorization;

/// Every device has 16 KiB, and the threads' exchange takes the rest.
constexpr int64_t kSharedCellBytes = 15 << 10;
constexpr int64_t kThreadsOnSharedCells = 64;
/// Where the columns can be taken apart, a team has up to this many.
constexpr int64_t kColumnsOfATeam = 32;

struct MethodCode {
  std::string_view file;
  std::string_view call;
};

// clang-format off
constexpr MethodCode kMethodCodes[] = {
  /* Cholesky         */ {"elimination", "cholesky()"},
  /* Lu               */ {"elimination", "lu(true)"},
  /* LuInOrder        */ {"elimination", "lu(false)"},
  /* Householder      */ {"reflection",  "householder()"},
  /* Orthogonalize    */ {"rotation",    "jacobi(false)"},
  /* Diagonalize      */ {"rotation",    "jacobi(true)"},
  /* Substitute       */ {"elimination", "substitute()"},
  /* Reflect          */ {"reflection",  "reflect_all(false)"},
  /* ReflectBackwards */ {"reflection",  "reflect_all(true)"},
  /* Exchange         */ {"elimination", "exchange()"},
  /* Square           */ {"elimination", "square()"},
};
// clang-format on

int64_t power_of_two_within(int64_t most) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(most, 1))));
}

/// How a node's matrices are dealt to teams of threads, and how each team lays out its cells. See team.glsl.
struct Teams {
  Teams(const Factorization& family, const Factorization::Ports& ports, const Traits& device)
      : type(yield_types(ports.load).front()),
        parts(ports.load.yields.size()),
        pieces(family.takes_columns_apart() ? ceil_div(ports.load.axis_size(2), kColumnsOfATeam) : 1),
        tasks(ports.load.axis_size(0) * pieces),
        columns(ceil_div(ports.load.axis_size(2), pieces)),
        // An odd one spreads a row over the banks.
        pitch(ports.load.axis_size(1) | 1),
        has_second(family.method == Factorization::Diagonalize || family.method == Factorization::Square ||
                   (family.rotates() && ports.store.has_effect())),
        beside(columns * pitch * (has_second ? 2 : 1)),
        cells(beside + (ports.beside.axis_size(2) - 1) * pitch + ports.beside.axis_size(1)),
        are_shared(cells * number_bytes() <= kSharedCellBytes),
        threads(std::min(group_shape(device).threads, are_shared ? kThreadsOnSharedCells : INT64_MAX)) {
    const int64_t that_fit = kSharedCellBytes / (cells * number_bytes());
    const int64_t that_fill_the_device = tasks / (device.compute_units * group_shape(device).groups_per_unit);
    in_a_group = power_of_two_within(std::min({threads, that_fit, that_fill_the_device}));
    slices = power_of_two_within(threads / in_a_group / (family.rotates() ? ceil_div(columns, 2) : columns));
  }

  int64_t number_bytes() const { return static_cast<int64_t>(parts) * size_of(type); }

  DType type;
  size_t parts;
  int64_t pieces;
  int64_t tasks;
  int64_t columns;
  int64_t pitch;
  bool has_second;
  int64_t beside;
  int64_t cells;
  bool are_shared;
  int64_t threads;
  int64_t in_a_group = 1;
  int64_t slices = 1;
};

void define_numbers(KernelWriter& out, const Teams& teams) {
  const bool is_complex = teams.parts == 2;
  const bool is_wide = teams.type == DType::F64;
  out.define("COMPLEX", is_complex);
  out.define("Real", glsl_type(teams.type).scalar);
  out.define("Number", !is_complex ? "Real" : is_wide ? "dvec2" : "vec2");
  out.define("NUMBER_BYTES", teams.number_bytes());
  out.define("NUMBER_OF(pack)",
             is_complex ? fmt::format("Number({}, {})", unpack("pack", 0, 2), unpack("pack", 1, 2)) : "pack");
  out.define("PARTS_OF(z)", is_complex ? "real(z), imaginary(z)" : "z");
  out.define("ROUNDING",
             is_wide ? "double_power_of_two(-double_PLACES)" : "float_power_of_two(-float_PLACES)");
  out.define("MOST_SQUARES", is_wide ? "double_BIAS + 1" : "float_BIAS + 1");
  out.include("factorization/numbers.glsl");
}

Dispatch write_factorization(const Factorization& family, const Factorization::Ports& ports,
                             const Teams& teams, int64_t first_task, int64_t tasks,
                             const graph::StorageRef& room) {
  const bool stores_steps = !family.has_operand() && ports.beside.has_effect();
  KernelWriter out(Factorization::kName);
  write_port(out, "x", ports.load);
  if (family.has_operand()) write_port(out, "z", ports.beside);
  if (stores_steps) write_port(out, "z", ports.beside, {std::vector(teams.parts, teams.type)});
  if (ports.store.has_effect()) write_port(out, "y", ports.store, {std::vector(2 * teams.parts, teams.type)});

  out.define("THREADS", teams.threads);
  out.define("SHARED_CELLS", teams.are_shared ? kSharedCellBytes / teams.number_bytes() : 0);
  out.define("HAS_OPERAND", family.has_operand());
  out.define("HAS_SECOND", teams.has_second ? "true" : "false");
  out.define("STORES_STEPS", stores_steps);
  out.define("STORES", ports.store.has_effect());
  out.define("MOST_SWEEPS", Factorization::kMostSweeps);
  out.define("METHOD", kMethodCodes[family.method].call);
  out.uint_argument("teams_bits", std::countr_zero(static_cast<uint64_t>(teams.in_a_group)));
  out.uint_argument("slices_bits", std::countr_zero(static_cast<uint64_t>(teams.slices)));
  out.uint_argument("first_task", first_task);
  out.uint_argument("tasks", tasks);
  out.uint_argument("pieces", teams.pieces);
  out.uint_argument("rows", ports.load.axis_size(1));
  out.uint_argument("columns", teams.columns);
  out.uint_argument("all_columns", ports.load.axis_size(2));
  out.uint_argument("beside_rows", ports.beside.axis_size(1));
  out.uint_argument("beside_columns", ports.beside.axis_size(2));
  out.uint_argument("pitch", teams.pitch);
  out.uint_argument("second", teams.columns * teams.pitch);
  out.uint_argument("beside", teams.beside);
  if (room) {
    out.uint_argument("cells", teams.cells);
    out.address_argument("room", {room, {0, room->bytes}, true});
  }
  define_numbers(out, teams);
  out.include("factorization/team.glsl");
  out.include(fmt::format("factorization/{}.glsl", kMethodCodes[family.method].file));
  out.include("factorization/factorization.glsl");
  return out.finish(ceil_div(tasks, teams.in_a_group));
}

}  // namespace

Dispatches lower(const Factorization& factorization, const Factorization::Ports& ports,
                 const Target& target) {
  const Teams teams(factorization, ports, target.device);
  if (teams.are_shared) return {write_factorization(factorization, ports, teams, 0, teams.tasks, nullptr)};

  // Only matrices that together outgrow the scratch take more than one dispatch.
  const int64_t bytes = teams.cells * teams.number_bytes();
  const int64_t at_once = std::clamp<int64_t>((kMostScratchBytes - 1) / bytes, 1, teams.tasks);
  const auto room = std::make_shared<graph::Storage>(at_once * bytes);
  Dispatches dispatches;
  for (int64_t first = 0; first < teams.tasks; first += at_once) {
    dispatches.push_back(write_factorization(factorization, ports, teams, first,
                                             std::min(at_once, teams.tasks - first), room));
  }
  return dispatches;
}

}  // namespace pumice::vulkan
