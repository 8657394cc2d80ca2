#pragma once

#include "dispatch/define.h"
#include "ops/elementwise/functions.h"

namespace pumice::pytorch {

// Checks for the operators that PyTorch ships none for. They broadcast and promote every tensor argument.
enum class Result : uint8_t { Promoted, Float, Bool, Size, Angle };
using Promoting = std::integral_constant<Result, Result::Promoted>;
using Floating = std::integral_constant<Result, Result::Float>;
using Testing = std::integral_constant<Result, Result::Bool>;
/// As the first two, but real for a complex operand.
using Measuring = std::integral_constant<Result, Result::Size>;
using Turning = std::integral_constant<Result, Result::Angle>;

/// Makes the output, and returns the dtype to compute in.
at::ScalarType check_pointwise(Arguments arguments, Outputs& outputs, Result result);

/// Turns a call's tensors and numbers into values of one expression.
struct Operands {
  Value value(const c10::IValue& boxed) const;

  template <class T>
  T get(const c10::IValue& boxed) const {
    if constexpr (std::is_same_v<T, Value>) {
      return value(boxed);
    } else if constexpr (std::is_same_v<T, std::optional<Value>>) {
      return boxed.isNone() || (boxed.isTensor() && !boxed.toTensor().defined()) ? T() : value(boxed);
    } else {
      return boxed.to<T>();
    }
  }

  Expression& element;
  DType type;
};

using Check = at::ScalarType (*)(Arguments, Outputs&);
using Formula = std::function<Value(const Operands&, Arguments)>;
void register_pointwise(torch::Library& library, const char* name, Check check, Formula formula);
void register_pointwise(torch::Library& library, const char* name, Check check, const char* row);

/// For an operator whose check has nothing to object to, and nothing to promote, if its tensors are alike.
template <class Meta>
struct Lenient {};

/// If the tensors are contiguous floats of one shape and dtype, and the numbers are real, this makes the
/// output. That takes a fraction of the time that a TensorIterator does.
std::optional<at::ScalarType> check_alike(Arguments arguments, Outputs& outputs);

template <class Meta>
at::ScalarType check_with(Arguments arguments, Outputs& outputs, Meta* /*tag*/) {
  if constexpr (std::derived_from<Meta, at::TensorIteratorBase>) {
    return Checked<Meta>(arguments, outputs).common_dtype();
  } else {
    return check_pointwise(arguments, outputs, Meta::value);
  }
}

template <class Meta>
at::ScalarType check_with(Arguments arguments, Outputs& outputs, Lenient<Meta>* /*tag*/) {
  const std::optional<at::ScalarType> type = check_alike(arguments, outputs);
  return type ? *type : check_with(arguments, outputs, static_cast<Meta*>(nullptr));
}

template <class Meta>
at::ScalarType check_as(Arguments arguments, Outputs& outputs) {
  return check_with(arguments, outputs, static_cast<Meta*>(nullptr));
}

/// Defines an elementwise operator, in all its forms, as a row of the table of functions. That is by default
/// the one of its own name, with no "special_". The row's operands are the schema's first arguments.
template <class Meta>
void pointwise(torch::Library& library, const char* name, const char* row = nullptr) {
  register_pointwise(library, name, check_as<Meta>, row);
}

/// Likewise, for one with a convention of its own. The formula's parameters follow the schema, and may stop
/// early. Tensors and numbers may be taken as Values, in the promoted dtype.
template <class Meta, class Function>
  requires(!std::convertible_to<Function, const char*>)
void pointwise(torch::Library& library, const char* name, Function formula) {
  using Tuple = typename Parameters<Function>::Tuple;
  register_pointwise(library, name, check_as<Meta>, [formula](const Operands& operands, Arguments arguments) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      // Braces fix the order of evaluation, and with it the kernel's text.
      return std::apply(formula,
                        Tuple{operands.get<std::tuple_element_t<kIndex, Tuple>>(arguments[kIndex])...});
    }(std::make_index_sequence<std::tuple_size_v<Tuple>>());
  });
}

}  // namespace pumice::pytorch
