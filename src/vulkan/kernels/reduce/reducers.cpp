#include "vulkan/kernels/reduce/reducers.h"

#include <fmt/ranges.h>

#include "vulkan/kernels/common/glsl_types.h"
#include "vulkan/kernels/common/port_code.h"

namespace pumice::vulkan {
namespace {

using graph::Reducer;

enum class Identity : uint8_t { Zero, One, Lowest, Highest };

struct Row {
  std::string_view macro;
  Identity identity;
  bool takes_key;
  bool has_second_result;
};

// In the order of `Reducer`.
constexpr Row kRows[] = {
    {},
    {"SUM", Identity::Zero, false, false},
    {"PRODUCT", Identity::One, false, false},
    {"MAX", Identity::Lowest, false, false},
    {"MIN", Identity::Highest, false, false},
    {"ARG_MAX", Identity::Lowest, true, true},
    {"ARG_MIN", Identity::Highest, true, true},
    {"MOMENTS", Identity::Zero, false, true},
    {"LOG_SUM_EXP", Identity::Lowest, false, true},
};

std::string_view glsl_for(Identity identity, DType type) {
  if (identity == Identity::Zero) return "0";
  if (identity == Identity::One) return "1";
  const bool lowest = identity == Identity::Lowest;
  if (is_float(type)) return lowest ? "-INFINITY" : "INFINITY";
  if (type == DType::I64) return lowest ? "int64_t(1ul << 63)" : "0x7fffffffffffffffl";
  return lowest ? "int(1u << 31)" : "0x7fffffff";
}

}  // namespace

std::vector<DType> write_reducers(KernelWriter& out, std::span<const Reducer> reducers,
                                  std::span<const DType> yields) {
  std::string members;
  std::vector<std::string> identities;
  std::vector<std::string> lifts;
  std::vector<std::string> combinations;
  std::vector<std::string> results;
  std::vector<DType> result_types;
  size_t taken = 0;
  const auto take = [&] { return unpack("values", taken++, yields.size()); };

  for (const Reducer reducer : reducers) {
    if (reducer == Reducer::None) break;
    const Row& row = kRows[static_cast<size_t>(reducer)];
    const std::string name = fmt::format("reducer{}", identities.size());
    const DType type = yields[taken];
    out.define(fmt::format("{}_{}", name, row.macro), "");
    out.define(name + "_T", glsl_type(type).scalar);
    out.define(name + "_IDENTITY", glsl_for(row.identity, type));
    out.define(name + "_IS_NAN(x)", is_float(type) ? "isnan(x)" : "false");
    const DType second = row.takes_key ? yields[taken + 1] : type;
    if (row.takes_key) {
      out.define(name + "_KEY", glsl_type(second).scalar);
      out.define(name + "_LAST_KEY", glsl_for(Identity::Highest, second));
    }
    out.include("reduce/reducers.glsl", name);

    std::string operands = take();
    if (row.takes_key) operands += ", " + take();
    members += fmt::format(" {0}_State {0};", name);
    identities.push_back(name + "_identity()");
    lifts.push_back(fmt::format("{}_lift({})", name, operands));
    combinations.push_back(fmt::format("{0}_combine(a.{0}, b.{0})", name));
    results.push_back(fmt::format("state.{}.first", name));
    result_types.push_back(type);
    if (row.has_second_result) {
      results.push_back(fmt::format("state.{}.second", name));
      result_types.push_back(second);
    }
  }

  out.line("struct State {{{} }};", members);
  out.line("State identity() {{ return State({}); }}", fmt::join(identities, ", "));
  out.line("State lift(x_Yields values) {{ return State({}); }}", fmt::join(lifts, ", "));
  out.line("State combine(State a, State b) {{ return State({}); }}", fmt::join(combinations, ", "));
  out.line("#define RESULTS(state) {}", fmt::join(results, ", "));
  return result_types;
}

}  // namespace pumice::vulkan
