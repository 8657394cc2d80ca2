#include "vulkan/kernels/attention/pass.h"

#include "vulkan/kernels/common/port_code.h"

namespace pumice::vulkan::attention {

void for_each_operand(const Pass& pass,
                      const std::function<void(Role, const std::string&, const graph::Port&)>& visit) {
  for (const int number : {0, 1}) {
    if (number < pass.scores) {
      visit(Role::Held, fmt::format("held{}", number), *pass.held[number]);
      visit(Role::Walked, fmt::format("walked{}", number), *pass.walked[number]);
    }
    if (pass.results[number] != nullptr)
      visit(Role::Summed, fmt::format("summed{}", number), transposed(*pass.walked[number]));
  }
}

int64_t write_pass(KernelWriter& out, const Pass& pass, const GroupTile& tile, const Traits& device) {
  constexpr int kLastAxis = 2;
  const auto truth = [](bool holds) { return holds ? "true" : "false"; };
  const int64_t row_groups = ceil_div(pass.rows(), tile.rows);
  out.define("THREADS", tile.threads);
  out.define("TILE_ROWS", tile.rows);
  out.define("TILE_COLUMNS", tile.columns);
  out.define("PREFETCHES", tile.prefetches);
  out.define("ROWS_ARE_KEYS", truth(pass.rows_are_keys));
  out.define("CAUSAL", truth(pass.causal));
  out.define("SCORES", pass.scores);
  out.define("SOFTMAX", pass.log_sum_exp != nullptr);
  out.define("SAVES", pass.saved != nullptr);
  out.define("FEW_REGISTERS", has_few_registers(device));
  out.uint_argument("first_batch", pass.first_batch);
  out.uint_argument("batches", pass.batches);
  out.uint_argument("batches_together", pass.causal ? std::min(pass.batches, device.compute_units) : 1);
  out.uint_argument("repeats", pass.repeats);
  out.uint_argument("rows", pass.rows());
  out.uint_argument("columns", pass.columns());
  out.uint_argument("row_groups", row_groups);
  out.uint_argument("feature_groups", tile.feature_groups);

  // Each applies a macro to the numbers of those that there are.
  const auto define_each = [&](std::string_view name, bool first, bool second) {
    out.line("#define {}(macro){}{}", name, first ? " macro(0)" : "", second ? " macro(1)" : "");
  };
  define_each("EACH_SCORE", pass.scores > 0, pass.scores > 1);
  define_each("EACH_RESULT", pass.results[0] != nullptr, pass.results[1] != nullptr);

  for (const int number : {0, 1}) {
    out.define(fmt::format("HAS_RESULT{}", number), pass.results[number] != nullptr);
    if (pass.walks(number)) out.uint_argument(fmt::format("width{}", number), pass.width(number));
    if (pass.results[number] != nullptr)
      write_port(out, fmt::format("result{}", number), *pass.results[number], {{DType::F32}, kLastAxis});
  }
  if (pass.log_sum_exp != nullptr)
    write_port(out, "statistic", *pass.log_sum_exp, {{DType::F32, DType::F32}});
  if (pass.saved != nullptr) write_port(out, "saved", *pass.saved, {{DType::F32}, kLastAxis});

  // A GPU's own exponential takes two instructions where c_exp takes thirty. Its error grows with the
  // argument, but only as that of the rounded argument does. Nothing is fused into `weight`, so no other
  // result changes.
  out.line("float softmax_exp(float x) {{ return {}(x); }}",
           device.tiling == Tiling::Software ? "c_exp" : "exp");
  out.define("c_exp", "softmax_exp");
  write_port(out, "weight", *pass.weight, {{DType::F32, DType::F32}, kLastAxis});
  out.line("#undef c_exp");
  out.include("attention/pass.glsl");
  for (const int number : {0, 1}) {
    if (pass.results[number] != nullptr) out.include("attention/result.glsl", std::to_string(number));
  }
  return pass.batches * tile.feature_groups * row_groups;
}

}  // namespace pumice::vulkan::attention
