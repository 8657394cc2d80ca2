// Cuts attention and its gradients into passes.

#include "graph/expression.h"
#include "graph/node.h"
#include "vulkan/kernels/attention/pass.h"
#include "vulkan/kernels/common/glsl_operations.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/matmul/loader.h"

namespace pumice::vulkan {
namespace attention {
namespace {

using graph::Port;

/// Saved gradients take no more than this many times the memory of the operands, which grows only with the
/// length.
constexpr int64_t kMostSavedPerOperand = 4;
/// A piece with fewer keys than this for each compute unit would leave the device idle.
constexpr int64_t kFewestKeysPerUnit = 128;
/// With few registers, wider heads take a pass for the keys' gradient and another for the values'.
constexpr int64_t kWidestWithFewRegisters = 64;

struct Method {
  Dispatch (*write)(const Pass&, DType weights, const Traits&);
  /// What the weights are rounded to.
  DType weights;
};

/// The fastest form that can take all of `passes`. Pinning the products' tile decides for attention too.
Method method_for(std::initializer_list<Pass> passes, const Target& target) {
  using enum MatmulTile::Form;
  const auto pinned = std::ranges::find(matmul_tiles(), target.tuning.pinned_product, &MatmulTile::name);
  const MatmulTile::Form best = pinned != matmul_tiles().end()    ? pinned->form
                                : target.device.fast_matrix_units ? Workgroup
                                                                  : Staged;
  const DType type = operand_type(*passes.begin()->walked[0]);
  const auto all_fit = [&](auto fits) {
    return std::ranges::all_of(passes, [&](const Pass& pass) {
      return operand_type(*pass.walked[1]) == type && fits(pass, type, target.device);
    });
  };
  if (best >= Workgroup && all_fit(fits_workgroup_form)) return {write_workgroup_form, type};
  if (best >= Cooperative && all_fit(fits_matrix_form)) return {write_matrix_form, type};
  return {[](const Pass& pass, DType, const Traits& device) { return write_patch_form(pass, device); },
          DType::F32};
}

Dispatch write(const Pass& pass, const Method& method, const Traits& device) {
  Dispatch dispatch = method.write(pass, method.weights, device);
  int64_t steps = 2 * kFunctionSteps;
  for (const int number : {0, 1})
    steps += pass.width(number) * (int{number < pass.scores} + int{pass.results[number] != nullptr});
  dispatch.work = steps * pass.batches * pass.repeats * pass.rows() * pass.columns() / (pass.causal ? 2 : 1);
  return dispatch;
}

Dispatch write_alone(const Pass& pass, const Target& target) {
  return write(pass, method_for({pass}, target), target.device);
}

/// How many of the batches of `by_keys` should save their scores' gradients at a time, as `type`. With none,
/// computing them again is faster.
int64_t batches_to_save(const Pass& by_keys, DType type, const Traits& device) {
  const int64_t widths = by_keys.width(0) + by_keys.width(1);
  if (device.tiling == Tiling::Software || widths <= 2 * graph::kWorkPerElement) return 0;
  const int64_t queries = by_keys.repeats * by_keys.columns();
  const int64_t operands = by_keys.batches * (queries + by_keys.rows()) * widths;
  const int64_t room = std::min(kMostScratchBytes / 2 / size_of(type), kMostSavedPerOperand * operands);
  const int64_t most = room / (queries * round_up(by_keys.rows(), 4));
  if (most >= by_keys.batches) return by_keys.batches;
  if (most * by_keys.rows() < kFewestKeysPerUnit * device.compute_units) return 0;
  return ceil_div(by_keys.batches, ceil_div(by_keys.batches, most));
}

/// Five products: the pass over keys saves the scores' gradients, for `piece` batches at a time, and the
/// queries' gradient is those times the keys. So it needs no atomics, and its sums have a fixed order.
Dispatches write_saving(Pass by_keys, Pass by_queries, int64_t piece, const Method& method,
                        const Traits& device) {
  const DType type = method.weights;
  const int64_t batches = by_keys.batches;
  const int64_t repeats = by_keys.repeats;
  // One pass has neighbouring threads on neighbouring queries, and the other on keys. Fours of keys suit
  // both.
  const Dims shape{piece * repeats, ceil_div(by_keys.rows(), 4), by_keys.columns(), 4};
  const graph::View scratch =
      graph::View::contiguous(std::make_shared<graph::Storage>(shape.product() * size_of(type)), type, shape)
          .transpose(1, 2)
          .repeat(0, ceil_div(batches, piece));
  graph::Expression store(scratch.shape, {2, 1, 2});
  store.write(scratch, store.given(0, DType::F32));
  graph::Expression load(scratch.shape, {2, 1, 2});
  load.yield(load.constant(0, DType::F32));
  load.yield(load.read(scratch));
  const Port saved = store.finish();
  const Port recalled = load.finish();

  by_keys.saved = &saved;
  by_queries.weight = &recalled;
  Dispatches dispatches;
  for (int64_t first = 0; first < batches; first += piece) {
    by_keys.first_batch = first;
    by_keys.batches = std::min(piece, batches - first);
    by_queries.first_batch = first * repeats;
    by_queries.batches = by_keys.batches * repeats;
    dispatches.push_back(write(by_keys, method, device));
    dispatches.push_back(write(by_queries, method, device));
  }
  return dispatches;
}

Dispatches write_gradients(Pass by_keys, const Pass& by_queries, const Target& target) {
  const auto [key_gradient, value_gradient] = by_keys.results;
  if (key_gradient != nullptr && value_gradient != nullptr && has_few_registers(target.device) &&
      by_keys.widest() > kWidestWithFewRegisters) {
    Pass values_alone = by_keys;
    values_alone.scores = 1;
    values_alone.results[0] = nullptr;
    by_keys.results[1] = nullptr;
    Dispatches dispatches = write_gradients(by_keys, by_queries, target);
    dispatches.push_back(write_alone(values_alone, target));
    return dispatches;
  }
  if (by_queries.results[0] == nullptr) return {write_alone(by_keys, target)};
  if (key_gradient == nullptr && value_gradient == nullptr) return {write_alone(by_queries, target)};
  if (key_gradient != nullptr) {
    Pass from_saved = by_queries;
    from_saved.scores = 0;
    const Method method = method_for({by_keys, from_saved}, target);
    if (const int64_t piece = batches_to_save(by_keys, method.weights, target.device))
      return write_saving(by_keys, from_saved, piece, method, target.device);
  }
  return {write_alone(by_keys, target), write_alone(by_queries, target)};
}

}  // namespace
}  // namespace attention

Dispatches lower(const graph::Attention& forward, const graph::Attention::Ports& ports,
                 const Target& target) {
  const attention::Pass pass{.causal = forward.causal,
                             .scores = 1,
                             .held = {&ports.query},
                             .walked = {&ports.key, &ports.value},
                             .weight = &ports.weight,
                             .results = {nullptr, &ports.store},
                             .log_sum_exp = &ports.log_sum_exp,
                             .batches = ports.store.axis_size(0)};
  return {attention::write_alone(pass, target)};
}

Dispatches lower(const graph::AttentionGradients& gradients, const graph::AttentionGradients::Ports& ports,
                 const Target& target) {
  const auto if_wanted = [](const graph::Port& store) { return store.has_effect() ? &store : nullptr; };
  const attention::Pass by_keys{.rows_are_keys = true,
                                .causal = gradients.causal,
                                .scores = ports.key_gradient.has_effect() ? 2 : 1,
                                .held = {&ports.key, &ports.value},
                                .walked = {&ports.query, &ports.output_gradient},
                                .weight = &ports.weight,
                                .results = {if_wanted(ports.key_gradient), if_wanted(ports.value_gradient)},
                                .repeats = ports.weight.axis_size(0) / ports.key_gradient.axis_size(0),
                                .batches = ports.key_gradient.axis_size(0)};
  const attention::Pass by_queries{.causal = gradients.causal,
                                   .scores = 2,
                                   .held = by_keys.walked,
                                   .walked = by_keys.held,
                                   .weight = &ports.weight,
                                   .results = {if_wanted(ports.query_gradient)},
                                   .batches = ports.query_gradient.axis_size(0)};
  return attention::write_gradients(by_keys, by_queries, target);
}

}  // namespace pumice::vulkan
