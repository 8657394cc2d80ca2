#include "dispatch/pointwise.h"

namespace pumice::pytorch {
namespace {

/// Stricter than `is_contiguous`, because the stride of a dimension of size 1 can mark channels-last.
bool has_default_strides(const Tensor& tensor) {
  int64_t stride = 1;
  for (int64_t dim = tensor.dim(); dim-- > 0; stride *= tensor.size(dim)) {
    if (tensor.stride(dim) != stride) return false;
  }
  return stride > 0;
}

}  // namespace

at::ScalarType check_pointwise(Arguments arguments, Outputs& outputs, Result result) {
  at::TensorIteratorConfig config;
  config.set_check_mem_overlap(true).allow_cpu_scalars(true).promote_inputs_to_common_dtype(true);
  config.enforce_safe_casting_to_output(result != Result::Bool)
      .promote_integer_inputs_to_float(result == Result::Float);
  if (result == Result::Bool && !outputs[0].defined()) config.declare_static_dtype(at::kBool);
  config.add_output(outputs[0]);
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor() && argument.toTensor().defined()) config.add_const_input(argument.toTensor());
  }
  const at::TensorIterator iterator = config.build();
  if (result == Result::Promoted && iterator.common_dtype() == at::kBool)
    throw InvalidArgument("expected numbers, but got bool");
  if (!outputs[0].defined()) outputs.deliver(0, iterator.output());
  return iterator.common_dtype();
}

std::optional<at::ScalarType> check_alike(Arguments arguments, Outputs& outputs) {
  const Tensor& first = arguments[0].toTensor();
  const Tensor& out = outputs[0];
  const auto is_alike = [&](const c10::IValue& argument) {
    if (!argument.isTensor()) return argument.isDouble() || argument.isInt();
    const Tensor& tensor = argument.toTensor();
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number())
      return tensor.scalar_type() == at::kDouble || tensor.scalar_type() == at::kLong;
    const bool may_overlap = out.defined() && !tensor.is_same(out) && tensor.is_alias_of(out);
    return !tensor.is_cpu() && tensor.dtype() == first.dtype() && tensor.sizes() == first.sizes() &&
           tensor.strides() == first.strides() && !may_overlap;
  };
  if (first.is_cpu() || !first.is_floating_point() || !has_default_strides(first) ||
      (out.defined() && !out.is_same(first)) || !std::ranges::all_of(arguments, is_alike))
    return std::nullopt;
  if (!out.defined()) outputs.shape(0, first.sizes(), {}, first.options());
  return first.scalar_type();
}

Value Operands::value(const c10::IValue& boxed) const {
  const Value operand = boxed.isTensor() ? read(element, boxed.toTensor(), type)
                                         : element.argument(scalar_of(boxed.toScalar()), type);
  // A number wraps to a narrow integer dtype, but keeps its precision beside narrow floats.
  return is_float(type) ? operand : operand.to(type);
}

void register_pointwise(torch::Library& library, const char* name, Check check, Formula formula) {
  const std::string_view operation = std::string_view(name).substr(0, std::string_view(name).find('.'));
  register_kernel(library, name, [=, formula = std::move(formula)](Arguments arguments, Outputs& outputs) {
    const DType type = dtype_of(check(arguments, outputs));
    const View out = view_of(outputs[0]);
    ops::map(stream(), operation, out, [&](Expression& element) {
      const Value result = formula({element, type}, arguments);
      if (is_float(result.type()) && !is_float(type)) {
        throw InvalidArgument("expected floats, but got " + std::string(name_of(type)));
      }
      // An `out=` of another dtype gets the result as the promoted dtype would hold it.
      return result.type() == DType::Bool ? result : result.to(type);
    });
  });
}

}  // namespace pumice::pytorch
