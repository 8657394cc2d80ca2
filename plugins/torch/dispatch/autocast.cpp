// `torch.autocast`, with the lists of operators that CUDA follows.

#include <ATen/autocast_mode.h>

#include "bridge.h"

namespace pumice::pytorch {
namespace {

using Inputs = std::span<c10::IValue>;
using Policy = void (*)(const c10::FunctionSchema&, Inputs);

void cast_all(at::ScalarType type, Inputs inputs) {
  for (c10::IValue& input : inputs) {
    if (input.isTensor()) input = at::autocast::cached_cast(type, input.toTensor(), kDeviceType);
    if (input.isTensorList())
      input = at::autocast::cached_cast(type, at::TensorList(input.toTensorVector()), kDeviceType);
  }
}

void advise_on_bfloat16(c10::Device device) {
  if (device.type() != kDeviceType) return;
  const c10::DeviceGuard guard(device);
  if (!stream().capabilities().favours_float16) return;
  TORCH_WARN_ONCE(stream().capabilities().name,
                  " multiplies float16 much faster than bfloat16. For speed, autocast to torch.float16, and "
                  "train with torch.amp.GradScaler");
}

void lower_precision(const c10::FunctionSchema& /*schema*/, Inputs inputs) {
  const at::ScalarType type = at::autocast::get_autocast_dtype(kDeviceType);
  if (type == at::kBFloat16 && inputs[0].isTensor()) advise_on_bfloat16(inputs[0].toTensor().device());
  cast_all(type, inputs);
}

void float32(const c10::FunctionSchema& /*schema*/, Inputs inputs) { cast_all(at::kFloat, inputs); }

void float32_unless_told(const c10::FunctionSchema& schema, Inputs inputs) {
  c10::IValue& dtype = inputs[schema.argumentIndexWithName("dtype").value_or(0)];
  if (dtype.isNone() && at::autocast::is_eligible(inputs[0].toTensor(), kDeviceType)) dtype = at::kFloat;
}

void widest(const c10::FunctionSchema& /*schema*/, Inputs inputs) {
  at::ScalarType type = at::autocast::get_autocast_dtype(kDeviceType);
  for (const c10::IValue& input : inputs) {
    if (input.isTensor()) type = at::autocast::prioritize(type, input.toTensor(), kDeviceType);
  }
  cast_all(type, inputs);
}

void refuse_sigmoid_loss(const c10::FunctionSchema& /*schema*/, Inputs /*inputs*/) {
  TORCH_CHECK(false,
              "binary_cross_entropy is unsafe to autocast, because its gradient can overflow 16 bits. "
              "Drop the sigmoid before it, and use binary_cross_entropy_with_logits");
}

template <Policy kPolicy>
void cast_and_call(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard once(c10::DispatchKey::AutocastPrivateUse1);
  kPolicy(op.schema(), std::span(*stack).last(op.schema().arguments().size()));
  op.callBoxed(stack);
}

/// PyTorch's lists name an overload as "norm, dim".
template <Policy kPolicy>
void follow(torch::Library& library, std::initializer_list<std::string> names) {
  for (std::string name : names) {
    if (const size_t comma = name.find(", "); comma != std::string::npos) name.replace(comma, 2, ".");
    library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<cast_and_call<kPolicy>>());
  }
}

}  // namespace

#define PUMICE_NAME(...) #__VA_ARGS__,
#define PUMICE_SECOND(function, name, ...) name,

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, m) {
  follow<lower_precision>(m, {AT_FORALL_LOWER_PRECISION_FP(PUMICE_NAME)});
  follow<float32>(m, {AT_FORALL_FP32(PUMICE_NAME) AT_FORALL_DIFFERENT_REDISPATCH_SIGNATURE(PUMICE_SECOND)});
  follow<float32_unless_told>(m, {AT_FORALL_FP32_SET_OPT_DTYPE(PUMICE_NAME)});
  follow<widest>(m, {AT_FORALL_PROMOTE(PUMICE_NAME)});
  follow<refuse_sigmoid_loss>(m, {"binary_cross_entropy"});
}

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, m) { m.fallback(torch::CppFunction::makeFallthrough()); }

}  // namespace pumice::pytorch
