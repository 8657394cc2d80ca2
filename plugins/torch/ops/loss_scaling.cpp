// What `GradScaler` calls.

#include "ops/training/loss_scaling.h"

#include "dispatch/define.h"

namespace pumice::pytorch {
namespace {

View one_element(const Tensor& tensor, at::ScalarType type, const char* role) {
  TORCH_CHECK(tensor.numel() == 1 && tensor.scalar_type() == type, role, " must be one element of type ",
              type, ", but it is ", tensor.numel(), " of type ", tensor.scalar_type());
  return view_of(tensor.squeeze());
}

void unscale(Arguments arguments, Outputs& /*outputs*/) {
  std::vector<View> gradients;
  for (const c10::IValue& gradient : arguments[0].toListRef()) {
    at::assert_no_internal_overlap(gradient.toTensor());
    gradients.push_back(view_of(gradient.toTensor()));
  }
  ops::unscale(stream(), gradients, one_element(arguments[2].toTensor(), at::kFloat, "inv_scale"),
               one_element(arguments[1].toTensor(), at::kFloat, "found_inf"));
}

void update_scale(const Tensor& scale, const Tensor& streak, const Tensor& overflowed, double growth,
                  double backoff, int64_t interval) {
  ops::update_scale(stream(), one_element(scale, at::kFloat, "current_scale"),
                    one_element(streak, at::kInt, "growth_tracker"),
                    one_element(overflowed, at::kFloat, "found_inf"), {growth, backoff, interval});
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  register_kernel(m, "_amp_foreach_non_finite_check_and_unscale_", unscale);
  define(m, "_amp_update_scale_", update_scale);
}

}  // namespace pumice::pytorch
