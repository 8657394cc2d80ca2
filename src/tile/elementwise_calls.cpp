#include <cmath>

#include "base/check.h"
#include "tile/calls.h"

namespace pumice::tile {
namespace {

DType natural_type(Scalar constant) {
  if (constant.is_bool()) return DType::Bool;
  if (constant.is_float()) return DType::F32;
  return std::in_range<int32_t>(constant.as<int64_t>()) ? DType::I32 : DType::I64;
}

DType promote(DType a, DType b) {
  const auto [lower, higher] = std::minmax(a, b);
  if (lower == DType::U8 && higher == DType::I8) return DType::I16;
  return lower == DType::F16 && higher == DType::BF16 ? DType::F32 : higher;
}

int kind_of(DType dtype) { return is_float(dtype) ? 2 : static_cast<int>(dtype != DType::Bool); }

/// As in PyTorch, a tensor of rank 0 changes the type of the others only if it is of a higher kind. So does a
/// constant, or if it would not fit.
DType common_type(const Computation& computation, std::span<const Meaning> arguments) {
  DType tensors = DType::Bool;
  DType of_rank_0 = DType::Bool;
  DType constants = DType::Bool;
  for (const Meaning& argument : arguments) {
    if (const auto* tensor = std::get_if<TensorId>(&argument)) {
      const TensorType& type = computation[*tensor].type;
      DType& so_far = type.shape.empty() ? of_rank_0 : tensors;
      so_far = promote(so_far, type.dtype);
    } else {
      constants = std::max(constants, natural_type(std::get<Scalar>(argument)));
    }
  }
  if (kind_of(of_rank_0) > kind_of(tensors)) tensors = of_rank_0;
  const bool tensors_decide = is_float(tensors) || (tensors != DType::Bool && constants <= DType::I32);
  return tensors_decide ? tensors : std::max(tensors, constants);
}

std::optional<Scalar> fold_constants(Elementwise function, std::span<const Meaning> arguments, DType type) {
  std::vector<double> operands;
  for (const Meaning& argument : arguments) operands.push_back(std::get<Scalar>(argument).as<double>());
  const std::optional<double> folded = fold(function, operands);
  if (!folded) return std::nullopt;
  const double result = *folded;
  if (is_float(type)) return result;
  if (type == DType::Bool) return function->name == "bitwise_not" ? operands[0] == 0 : result != 0;
  require(function->name != "div" || operands[1] != 0, "this divides an integer by zero");
  require(std::abs(result) <= kLargestInteger, "this integer passes 2^53");
  return static_cast<int64_t>(result);
}

}  // namespace

DType result_type(const Computation& computation, Elementwise function, std::span<const Meaning> arguments) {
  using enum ops::Domain;
  const ops::Domain domain = function->domain;
  const DType common = common_type(computation, arguments.subspan(domain == Choice ? 1 : 0));
  if (domain == Test || function->name == "within") return DType::Bool;
  if (domain == Numbers && common == DType::Bool) return DType::I32;
  if (domain == Floats && !is_float(common)) return DType::F32;
  require(domain != Integers || !is_float(common), "bitwise operators take integers, but got {}",
          name_of(common));
  return common;
}

Meaning apply_elementwise(Computation& computation, Elementwise function,
                          std::span<const Meaning> arguments) {
  TensorType type{result_type(computation, function, arguments)};
  const DType common = common_type(computation, arguments);
  std::vector<TensorId> operands;
  std::vector<Term> terms;
  for (const Meaning& argument : arguments) {
    if (const auto* constant = std::get_if<Scalar>(&argument)) {
      // A condition that is a float does not make floats of the branches.
      const bool stays_whole = function->domain == ops::Domain::Choice && !constant->is_float();
      terms.push_back(Term::constant(*constant, stays_whole ? natural_type(*constant) : common));
      continue;
    }
    terms.push_back(Term::read(operands.size()));
    operands.push_back(std::get<TensorId>(argument));
    type.shape = broadcast(type.shape, computation[operands.back()].type.shape);
  }
  if (operands.empty()) {
    if (const std::optional<Scalar> folded = fold_constants(function, arguments, type.dtype)) return *folded;
  }
  return computation.add_elementwise(type, Term::apply(function, std::move(terms)), operands);
}

TensorId as_tensor(Computation& computation, const Meaning& meaning) {
  const auto* const constant = std::get_if<Scalar>(&meaning);
  return constant != nullptr ? computation.add_filled({natural_type(*constant)}, *constant)
                             : std::get<TensorId>(meaning);
}

int64_t as_integer(const Meaning& meaning, std::string_view role) {
  const auto* const constant = std::get_if<Scalar>(&meaning);
  if (constant == nullptr) fail("{} must be made of dimensions and integers, but this is a tensor", role);
  require(!constant->is_float(), "{} must be an integer, but this is the float {}", role,
          constant->as<double>());
  return constant->as<int64_t>();
}

int64_t as_size(const Meaning& meaning) {
  const int64_t size = as_integer(meaning, "a size");
  require(size >= 0, "a size cannot be negative, but this is {}", size);
  return size;
}

}  // namespace pumice::tile
