#include "base/check.h"
#include "tile/calls.h"

namespace pumice::tile {
namespace {

struct Conversion {
  Special function;
  int64_t bits;
  DType dtype;
  /// For an unsigned type that the core lacks, which a wider signed one then holds.
  bool masks = false;
};

constexpr Conversion kConversions[] = {
    {Special::AsFloat, 16, DType::F16},      {Special::AsFloat, 32, DType::F32},
    {Special::AsFloat, 64, DType::F64},      {Special::AsInt, 8, DType::I8},
    {Special::AsInt, 16, DType::I16},        {Special::AsInt, 32, DType::I32},
    {Special::AsInt, 64, DType::I64},        {Special::AsUint, 8, DType::U8},
    {Special::AsUint, 16, DType::I32, true}, {Special::AsUint, 32, DType::I64, true},
    {Special::AsUint, 64, DType::I64},
};

/// One call of a function whose first argument is a tensor.
class SpecialCall {
 public:
  SpecialCall(Computation& computation, const SpecialRow& row, std::span<const Meaning> arguments)
      : computation_(computation),
        row_(row),
        arguments_(arguments),
        subject_(as_tensor(computation, arguments[0])),
        type_(computation.type_of(subject_)) {}

  Meaning apply() {
    switch (row_.function) {
      case Special::Gather: return gather();
      case Special::Scatter: return scatter();
      case Special::Shape: return shape();
      case Special::Reshape: return reshape();
      case Special::Index: return index();
      case Special::Softmax: return softmax(Routine::Kind::Softmax);
      case Special::LogSoftmax: return softmax(Routine::Kind::LogSoftmax);
      default: return convert();
    }
  }

 private:
  Meaning convert() {
    const int64_t bits = as_integer(arguments_[1], "a number of bits");
    const auto* const conversion = std::ranges::find_if(kConversions, [&](const Conversion& each) {
      return each.function == row_.function && each.bits == bits;
    });
    require(conversion != std::end(kConversions), "{} takes {}16, 32 or 64 bits, but got {}", row_.name,
            row_.function == Special::AsFloat ? "" : "8, ", bits);
    // A constant is not rounded to float32 on its way to float64.
    const auto* const constant = std::get_if<Scalar>(arguments_.data());
    const TensorId result = constant != nullptr && is_float(conversion->dtype)
                                ? computation_.add_filled({conversion->dtype}, *constant)
                                : computation_.converted(subject_, {conversion->dtype, type_.shape});
    if (!conversion->masks) return result;
    const Meaning operands[] = {result, Scalar((int64_t{1} << bits) - 1)};
    return apply_elementwise(computation_, find_elementwise("bit_and"), operands);
  }

  TensorId indices() {
    const TensorId tensor = as_tensor(computation_, arguments_[1]);
    const DType dtype = computation_.type_of(tensor).dtype;
    require(!is_float(dtype) && dtype != DType::Bool, "{} takes indices that are integers, but got {}",
            row_.name, name_of(dtype));
    return tensor;
  }

  Dims joined(const Dims& first, const Dims& rest) const {
    require(std::cmp_less_equal(first.size() + rest.size(), kHighestRank),
            "this {} has rank {}, and the limit is {}", row_.name, first.size() + rest.size(), kHighestRank);
    return first + rest;
  }

  TensorId gather() {
    require(!type_.shape.empty(), "gather picks rows, but its first argument has rank 0");
    const TensorId rows = indices();
    return computation_.add({type_.dtype, joined(computation_.type_of(rows).shape, type_.shape.from(1))},
                            Routine{Routine::Kind::Gather, {subject_, rows}});
  }

  TensorId scatter() {
    const TensorId rows = indices();
    const Dims leading = computation_.type_of(rows).shape;
    const Dims like = computation_.type_of(as_tensor(computation_, arguments_[2])).shape;
    require(!like.empty(), "scatter's third argument gives the number of rows, but has rank 0");
    require(leading.size() <= type_.shape.size() && type_.shape.slice(0, leading.size()) == leading,
            "scatter's values have shape {}, which does not start with that of its indices, {}",
            to_string(type_.shape), to_string(leading));
    return computation_.add({type_.dtype, joined({like[0]}, type_.shape.from(leading.size()))},
                            Routine{Routine::Kind::Scatter, {subject_, rows}});
  }

  /// Assigns one element at a time, over those before it.
  TensorId shape() {
    const TensorType type{DType::I32, {type_.shape.size()}};
    TensorId sizes = computation_.add_filled(type, 0);
    for (int dim = 0; dim < type_.shape.size(); ++dim) {
      require(std::in_range<int32_t>(type_.shape[dim]), "shape gives int32, which cannot hold {}",
              type_.shape[dim]);
      sizes = computation_.add(type, Contraction{.term = Term::constant(type_.shape[dim], type.dtype),
                                                 .pattern = {.output = {Affine{.offset = dim}}},
                                                 .fallback = sizes});
    }
    return sizes;
  }

  Dims sizes() const {
    Dims shape;
    for (const Meaning& size : arguments_.subspan(1)) shape.push_back(as_size(size));
    return shape;
  }

  TensorId reshape() {
    const Dims shape = sizes();
    const TensorId result =
        computation_.add({type_.dtype, shape}, Routine{Routine::Kind::Reshape, {subject_}});
    require(shape.product() == type_.shape.product(), "shape {} has {} elements, but {} has {}",
            to_string(type_.shape), type_.shape.product(), to_string(shape), shape.product());
    return result;
  }

  TensorId index() {
    const int64_t dim = as_integer(arguments_[1], "index's dimension");
    require(dim >= 0 && dim < type_.shape.size(), "a tensor of rank {} has no dimension {}",
            type_.shape.size(), dim);
    Dims column = Dims::filled(type_.shape.size(), 1);
    column[dim] = type_.shape[dim];
    return computation_.converted(computation_.add({DType::I32, column}, Routine{Routine::Kind::Count}),
                                  {DType::I32, type_.shape});
  }

  TensorId softmax(Routine::Kind kind) {
    require(is_float(type_.dtype), "{} takes floats, but got {}", row_.name, name_of(type_.dtype));
    require(sizes() == type_.shape, "{} was told that its matrix has shape {}, but it has {}", row_.name,
            to_string(sizes()), to_string(type_.shape));
    return computation_.add(type_, Routine{kind, {subject_}});
  }

  Computation& computation_;
  const SpecialRow& row_;
  std::span<const Meaning> arguments_;
  TensorId subject_;
  TensorType type_;
};

}  // namespace

Meaning apply_function(Computation& computation, std::string_view function,
                       std::span<const Meaning> arguments) {
  if (const Elementwise elementwise = find_elementwise(function))
    return apply_elementwise(computation, elementwise, arguments);
  const SpecialRow& row = *find_special(function);
  if (row.function != Special::Assert) return SpecialCall(computation, row, arguments).apply();
  require(as_integer(arguments[0], "what is asserted") != 0, "{} failed", function);
  return arguments[0];
}

}  // namespace pumice::tile
