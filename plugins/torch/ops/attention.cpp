// `scaled_dot_product_attention`. What the fused kernel cannot take, PyTorch composes from other operators.

#include "ops/products/attention.h"

#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>

#include <algorithm>
#include <cmath>

#include "device/generator.h"
#include "devices/devices.h"
#include "dispatch/define.h"

namespace pumice::pytorch {
namespace {

using Mask = std::optional<Tensor>;

/// The kernel takes four dimensions. Fewer lack the batch, and then the heads.
View with_rank(int rank, const Tensor& tensor) {
  View view = view_of(tensor);
  while (view.rank() < rank) view = view.repeat(0, 1);
  return view;
}

/// `torch.func` has no rules for the fused operator.
bool is_plain(const Tensor& tensor) {
  constexpr c10::DispatchKeySet kTransforms(
      {c10::DispatchKey::FuncTorchBatched, c10::DispatchKey::FuncTorchGradWrapper});
  return !tensor.is_nested() && !tensor.key_set().has_any(kTransforms) && tensor.sym_numel() > 0;
}

bool can_fuse(const Tensor& query, const Tensor& key, const Tensor& value, const Mask& mask, bool causal,
              bool grouped) {
  const int64_t rank = query.dim();
  if (!is_plain(query) || !is_plain(key) || !is_plain(value) || !query.is_floating_point()) return false;
  if (rank > 4 || key.dim() != rank || value.dim() != rank) return false;
  // Tracers know the fused operator's results only for four dimensions.
  if (rank < 4 && query.key_set().has(c10::DispatchKey::Python)) return false;
  // A mask's gradient is as large as the scores. With `causal`, a mask is an error that PyTorch words.
  if (mask && (causal || !is_plain(*mask) || mask->dim() > rank ||
               (mask->requires_grad() && at::GradMode::is_enabled())))
    return false;
  for (int64_t dim = 0; dim < rank - 2; ++dim) {
    const c10::SymInt queries = query.sym_size(dim);
    const c10::SymInt keys = key.sym_size(dim);
    const bool shares_heads = grouped && dim == rank - 3 && queries % keys == 0;
    if (keys != value.sym_size(dim) || (queries != keys && !shares_heads)) return false;
    if (mask && dim + mask->dim() >= rank && mask->sym_size(dim - rank) > queries) return false;
  }
  return ops::has_attention_kernel(devices::stream(query.device().index()), dtype_of(query.scalar_type()));
}

int64_t choose_backend(const Tensor& query, const Tensor& key, const Tensor& value, const Mask& mask,
                       double /*dropout*/, bool causal, std::optional<double> /*scale*/, bool grouped) {
  const at::Context& user = at::globalContext();
  // Scripts for CUDA ask for its fused kernels by name.
  const bool allowed = user.userEnabledOverrideableSDP() || user.userEnabledFlashSDP() ||
                       user.userEnabledMemEfficientSDP() || user.userEnabledCuDNNSDP();
  const bool fused = allowed && can_fuse(query, key, value, mask, causal, grouped);
  return static_cast<int64_t>(fused ? at::SDPBackend::overrideable : at::SDPBackend::math);
}

ops::Attention describe(const Tensor& query, const Tensor& key, const Tensor& value, const Mask& mask,
                        double dropout, bool causal, std::optional<double> scale) {
  return {.query = with_rank(4, query),
          .key = with_rank(4, key),
          .value = with_rank(4, value),
          .mask = view_of(mask),
          .causal = causal,
          .scale = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1)))),
          .dropout = dropout};
}

/// Heads are usually a view of (batch, position, head, feature). A result in that order needs no copy to go
/// back. A traced graph counts on this layout.
Tensor empty_in_order_of(const Tensor& model, int64_t features) {
  if (features == model.size(-1)) return at::empty_like(model);
  at::DimVector sizes(model.sizes());
  sizes.back() = features;
  Dims order = Dims::range(0, static_cast<int>(model.dim()));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t dim) { return model.stride(dim); });
  return at::empty_permuted(sizes, sizes_of(order), model.options());
}

auto attend(const Tensor& query, const Tensor& key, const Tensor& value, const Mask& mask, double dropout,
            bool causal, bool /*debug*/, std::optional<double> scale) {
  ops::Attention attention = describe(query, key, value, mask, dropout, causal, scale);
  const Tensor output = empty_in_order_of(query, value.size(-1));
  const Tensor log_sum_exp =
      at::empty(query.sizes().slice(0, query.dim() - 1), query.options().dtype(at::kFloat));
  attention.output = with_rank(4, output);
  attention.log_sum_exp = with_rank(3, log_sum_exp);
  // Autograd saves it in the place of the queries' starts, which only nested tensors have.
  Tensor log_sum_exp_error;
  if (at::GradMode::is_enabled() && (query.requires_grad() || key.requires_grad() || value.requires_grad())) {
    log_sum_exp_error = at::empty_like(log_sum_exp);
    attention.log_sum_exp_error = with_rank(3, log_sum_exp_error);
  }
  if (dropout > 0) attention.draw = next_draw(std::nullopt);
  ops::attention(stream(), attention);

  const auto on_host = [](uint64_t bits) { return at::scalar_tensor(static_cast<int64_t>(bits), at::kLong); };
  return std::tuple(output, log_sum_exp, log_sum_exp_error, Tensor(), query.size(-2), key.size(-2),
                    on_host(attention.draw.seed), on_host(attention.draw.offset), Tensor());
}

auto attend_backward(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
                     const Tensor& mask, std::array<bool, 4> wanted, const Tensor& output,
                     const Tensor& log_sum_exp, const Tensor& log_sum_exp_error, const Tensor& /*key_starts*/,
                     int64_t /*queries*/, int64_t /*keys*/, double dropout, bool causal, const Tensor& seed,
                     const Tensor& offset, std::optional<double> scale) {
  TORCH_CHECK(!wanted[3], "Pumice's fused attention gives no gradient for its mask");
  ops::Attention attention = describe(query, key, value, mask, dropout, causal, scale);
  attention.draw = {static_cast<uint64_t>(seed.item<int64_t>()),
                    static_cast<uint64_t>(offset.item<int64_t>())};
  attention.output = with_rank(4, output);
  attention.log_sum_exp = with_rank(3, log_sum_exp);
  // A traced graph does not keep it.
  if (log_sum_exp_error.defined()) attention.log_sum_exp_error = with_rank(3, log_sum_exp_error);
  std::array<Tensor, 4> results;
  const auto gradient_of = [&](int input, const Tensor& tensor) -> std::optional<View> {
    if (!wanted[input]) return std::nullopt;
    return with_rank(4, results[input] = empty_in_order_of(tensor, tensor.size(-1)));
  };
  ops::attention_backward(stream(), attention, with_rank(4, grad),
                          {gradient_of(0, query), gradient_of(1, key), gradient_of(2, value)});
  return results;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(choose_backend);
  m.impl("_fused_sdp_choice", choose_backend);
  define(m, "_scaled_dot_product_fused_attention_overrideable", attend);
  define(m, "_scaled_dot_product_fused_attention_overrideable_backward", attend_backward);
}

}  // namespace pumice::pytorch
