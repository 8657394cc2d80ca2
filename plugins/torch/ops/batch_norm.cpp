

#include "ops/norms/batch_norm.h"

#include "dispatch/define.h"
#include "ops/norm_parameters.h"

namespace pumice::pytorch {
namespace {

using Optional = std::optional<Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;

bool is_present(const Optional& tensor) { return tensor && tensor->defined(); }

Triple batch_norm(const Tensor& input, const Optional& weight, const Optional& bias,
                  const Optional& running_mean, const Optional& running_variance, bool training,
                  double momentum, double epsilon) {
  check_norm_parameters(input, {weight, bias, running_mean, running_variance});
  const ops::BatchNorm norm{view_of(input),        view_of(weight),           view_of(bias),
                            view_of(running_mean), view_of(running_variance), epsilon};
  const Tensor out = at::empty(input.sizes(), input.options().memory_format(input.suggest_memory_format()));
  const auto statistics = input.options().dtype(at::toOpMathType(input.scalar_type()));
  const Tensor mean = at::empty({training ? input.size(1) : 0}, statistics);
  const Tensor inverse_deviation = at::empty_like(mean);
  if (training) {
    ops::batch_norm_training(stream(), norm, momentum, view_of(out),
                             {view_of(mean), view_of(inverse_deviation)});
  } else {
    ops::batch_norm_inference(stream(), norm, view_of(out));
  }
  return {out, mean, inverse_deviation};
}

Triple batch_norm_without_statistics(const Tensor& input, const Optional& weight, const Optional& bias,
                                     bool training, double momentum, double epsilon) {
  return batch_norm(input, weight, bias, {}, {}, training, momentum, epsilon);
}

/// This operator's schema does not say that it updates the running statistics, so the CPU fallback would
/// lose them. The `legit` ones do say so.
Triple undeclared_batch_norm(const Tensor& input, const Optional& weight, const Optional& bias,
                             Optional running_mean, Optional running_variance, bool training, double momentum,
                             double epsilon) {
  TORCH_CHECK_VALUE(is_present(running_mean) == is_present(running_variance),
                    "running_mean and running_var must either both be None or neither be None");
  if (!running_mean || !running_variance || !running_mean->defined()) {
    return at::_native_batch_norm_legit(input, weight, bias, training, momentum, epsilon);
  }
  return at::_native_batch_norm_legit(input, weight, bias, *running_mean, *running_variance, training,
                                      momentum, epsilon);
}

Triple batch_norm_backward(const Tensor& grad, const Tensor& input, const Optional& weight,
                           const Optional& running_mean, const Optional& running_variance,
                           const Optional& mean, const Optional& inverse_deviation, bool training,
                           double epsilon, std::array<bool, 3> wanted) {
  const ops::BatchNorm norm{view_of(input),        view_of(weight),           {},
                            view_of(running_mean), view_of(running_variance), epsilon};
  std::optional<ops::BatchStatistics> saved;
  if (training) {
    TORCH_CHECK(mean && inverse_deviation, "batch_norm_backward: training needs the saved statistics");
    saved = {view_of(*mean), view_of(*inverse_deviation)};
  }
  const at::TensorOptions parameters = weight && weight->defined() ? weight->options() : input.options();
  const Tensor input_grad = wanted[0] ? at::empty_like(input, input.suggest_memory_format()) : Tensor();
  const Tensor weight_grad = wanted[1] ? at::empty({input.size(1)}, parameters) : Tensor();
  const Tensor bias_grad = wanted[2] ? at::empty({input.size(1)}, parameters) : Tensor();
  ops::batch_norm_backward(
      stream(), norm, saved, view_of(grad),
      {view_of(Optional(input_grad)), view_of(Optional(weight_grad)), view_of(Optional(bias_grad))});
  return {input_grad, weight_grad, bias_grad};
}

/// Its schema hides the update too.
std::tuple<Tensor, Tensor> update_statistics(const Tensor& input, const Optional& running_mean,
                                             const Optional& running_variance, double momentum) {
  at::native_batch_norm(input, {}, {}, running_mean, running_variance, true, momentum, 0);
  const auto [variance, mean] =
      at::var_mean(input, sizes_of(Dims{0} + Dims::range(2, static_cast<int>(input.dim()))), false);
  return {mean, variance};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  define(m, "native_batch_norm", undeclared_batch_norm);
  define(m, "_native_batch_norm_legit", batch_norm);
  define(m, "_native_batch_norm_legit.no_stats", batch_norm_without_statistics);
  define(m, "batch_norm_update_stats", update_statistics);
  define(m, "native_batch_norm_backward", batch_norm_backward);
}

}  // namespace pumice::pytorch
