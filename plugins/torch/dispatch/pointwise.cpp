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

std::string_view without_overload(std::string_view name) { return name.substr(0, name.find('.')); }

/// For `abs` and `angle`, whose `out=` may be real or complex.
at::ScalarType check_real_result(const Tensor& self, Outputs& outputs) {
  const at::ScalarType real = c10::toRealValueType(self.scalar_type());
  const at::ScalarType type = outputs[0].defined() ? outputs[0].scalar_type() : real;
  TORCH_CHECK(!outputs[0].is_same(self), "In-place abs is not supported for complex tensors.");
  TORCH_CHECK(at::canCast(real, type), "result type ", real, " can't be cast to the desired output type ",
              type);
  outputs.shape(0, self.sizes(), at::infer_dense_strides(self.sizes(), self.strides()),
                self.options().dtype(type));
  return self.scalar_type();
}

}  // namespace

at::ScalarType check_pointwise(Arguments arguments, Outputs& outputs, Result result) {
  if (result == Result::Size || result == Result::Angle) {
    if (arguments[0].toTensor().is_complex()) return check_real_result(arguments[0].toTensor(), outputs);
    result = result == Result::Size ? Result::Promoted : Result::Float;
  }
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
  return is_integer(type) ? operand.to(type) : operand;
}

void register_pointwise(torch::Library& library, const char* name, Check check, Formula formula) {
  const std::string_view operation = without_overload(name);
  register_kernel(library, name, [=, formula = std::move(formula)](Arguments arguments, Outputs& outputs) {
    const DType type = dtype_of(check(arguments, outputs));
    const View out = view_of(outputs[0]);
    ops::map(stream(), operation, out, [&](Expression& element) {
      const Value result = formula({element, type}, arguments);
      if (is_float(result.type()) && is_integer(type)) {
        throw InvalidArgument("expected floats, but got " + std::string(name_of(type)));
      }
      // An `out=` of another dtype gets the result as the promoted dtype would hold it.
      return result.type() == DType::Bool ? result : result.to(type);
    });
  });
}

void register_pointwise(torch::Library& library, const char* name, Check check, const char* row) {
  constexpr std::string_view kPrefix = "special_";
  const std::string_view own = without_overload(name);
  const ops::Function& function =
      ops::function(row != nullptr ? row : own.substr(own.starts_with(kPrefix) ? kPrefix.size() : 0));
  register_pointwise(library, name, check, [&function](const Operands& operands, Arguments arguments) {
    c10::SmallVector<Value, ops::Function::kMostOperands> values;
    for (const c10::IValue& argument : arguments.slice(0, function.arity()))
      values.push_back(operands.value(argument));
    return function(std::span(values.data(), values.size()));
  });
}

}  // namespace pumice::pytorch
