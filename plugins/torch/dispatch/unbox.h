#pragma once

#include "dispatch/registry.h"

namespace pumice::pytorch {

/// The parameter types of a lambda or member function.
template <class Function>
struct Parameters : Parameters<decltype(&Function::operator())> {};
template <class Result, class Owner, class... Types>
struct Parameters<Result (Owner::*)(Types...)> {
  using Tuple = std::tuple<std::remove_cvref_t<Types>...>;
};
template <class Result, class Owner, class... Types>
struct Parameters<Result (Owner::*)(Types...) const> : Parameters<Result (Owner::*)(Types...)> {};
template <class Result, class... Types>
struct Parameters<Result (*)(Types...)> {
  using Tuple = std::tuple<std::remove_cvref_t<Types>...>;
};

/// Holds a boxed argument, and whatever a parameter of type `T` needs to point at.
template <class T>
struct Unboxed {
  explicit Unboxed(const c10::IValue& boxed) : value(boxed.to<T>()) {}
  const T& get() const { return value; }
  T value;
};

template <>
struct Unboxed<Tensor> {
  const Tensor& get() const { return boxed.toTensor(); }
  const c10::IValue& boxed;
};

template <>
struct Unboxed<at::OptionalTensorRef> {
  at::OptionalTensorRef get() const {
    const bool present = boxed.isTensor() && boxed.toTensor().defined();
    return present ? at::OptionalTensorRef(boxed.toTensor()) : at::OptionalTensorRef();
  }
  const c10::IValue& boxed;
};

template <>
struct Unboxed<at::OptionalScalarRef> {
  explicit Unboxed(const c10::IValue& boxed) : value(boxed.toOptional<at::Scalar>()) {}
  at::OptionalScalarRef get() const {
    return value ? at::OptionalScalarRef(&*value) : at::OptionalScalarRef();
  }
  std::optional<at::Scalar> value;
};

template <>
struct Unboxed<at::IntArrayRef> {
  explicit Unboxed(const c10::IValue& boxed) : values(boxed.toDimVector()) {}
  at::IntArrayRef get() const { return values; }
  at::DimVector values;
};

template <>
struct Unboxed<at::OptionalIntArrayRef> {
  explicit Unboxed(const c10::IValue& boxed)
      : present(!boxed.isNone()), values(present ? boxed.toDimVector() : at::DimVector()) {}
  at::OptionalIntArrayRef get() const {
    return present ? at::OptionalIntArrayRef(at::IntArrayRef(values)) : std::nullopt;
  }
  bool present;
  at::DimVector values;
};

template <>
struct Unboxed<at::ITensorListRef> {
  explicit Unboxed(const c10::IValue& boxed) : values(boxed.toTensorVector()) {}
  at::ITensorListRef get() const { return at::TensorList(values); }
  std::vector<Tensor> values;
};

/// Calls `call` with the leading `arguments` as the types in `Tuple`, from its element `kSkip` on.
template <class Tuple, size_t kSkip = 0, class Call>
decltype(auto) call_unboxed(Arguments arguments, Call call) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) -> decltype(auto) {
    return call(Unboxed<std::tuple_element_t<kSkip + kIndex, Tuple>>{arguments[kIndex]}.get()...);
  }(std::make_index_sequence<std::tuple_size_v<Tuple> - kSkip>());
}

}  // namespace pumice::pytorch
