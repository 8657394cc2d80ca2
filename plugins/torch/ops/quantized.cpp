// Quantised weights as operators, on which pumice/torch/quantized builds the libraries' own.

#include "dispatch/define.h"
#include "ops/products/matmul.h"
#include "ops/quantized/quantized_formats.h"

namespace pumice::pytorch {
namespace {

using MaybeTensor = std::optional<Tensor>;
using Parts = c10::List<MaybeTensor>;

struct CodeFormat {
  std::string_view name;
  int bits;
  ops::Levels levels = ops::Levels::Unsigned;
  int zero_point = 0;
  bool high_first = false;
};

constexpr CodeFormat kCodeFormats[] = {
    {"uint2", 2},
    {"uint4", 4},
    {"uint4_high_first", 4, ops::Levels::Unsigned, 0, true},
    {"uint4_high_first_less_8", 4, ops::Levels::Unsigned, 8, true},
    {"int4", 4, ops::Levels::Signed},
    {"uint8", 8},
    {"int8", 8, ops::Levels::Signed},
    {"float8_e4m3fn", 8, ops::Levels::Float8E4M3},
    {"float8_e5m2", 8, ops::Levels::Float8E5M2},
};

/// The first arguments of each operator.
struct Packed {
  const Tensor& codes;
  std::string_view format;
  /// The scales, the zero points, the offsets, the code book and the three of ops::CodedScales, as far as the
  /// last that there is.
  const Parts& parts;
  std::string_view name;

  std::optional<View> part(size_t number) const {
    return number < parts.size() ? view_of(parts.get(number)) : std::nullopt;
  }

  ops::Quantized weights() const {
    const auto* found = std::ranges::find(kCodeFormats, format, &CodeFormat::name);
    if (found == std::end(kCodeFormats)) return ops::gguf(name, format, view_of(codes));
    const auto [scales, book, run_scales, offset] = std::array{part(0), part(4), part(5), part(6)};
    TORCH_CHECK(scales, name, " is not ", format, ": it has no scales");
    std::optional<ops::CodedScales> coded_scales;
    if (book && run_scales && offset) coded_scales = {*book, *run_scales, *offset};
    return ops::grouped(name, {.codes = view_of(codes),
                               .bits = found->bits,
                               .high_first = found->high_first,
                               .levels = found->levels,
                               .code_book = part(3),
                               .scales = *scales,
                               .zero_points = part(1),
                               .offsets = part(2),
                               .zero_point = found->zero_point,
                               .coded_scales = coded_scales});
  }

  /// Calls `work(weights)` on their device, which the `others` must share.
  template <class Work>
  Tensor with(std::vector<MaybeTensor> others, Work work) const {
    TORCH_CHECK(codes.is_privateuseone(), name, " is ", format, ", which runs only on pumice, but it is on ",
                codes.device());
    others.insert(others.end(), parts.begin(), parts.end());
    for (const MaybeTensor& other : others) {
      TORCH_CHECK(!other || other->device() == codes.device(),
                  "Expected all tensors to be on the same device, but ", name, " is on ", codes.device(),
                  " and another is on ", other->device());
    }
    const c10::DeviceGuard guard(codes.device());
    return with_torch_errors([&] { return work(weights()); });
  }
};

Tensor dequantize(const Tensor& codes, std::string_view format, const Parts& parts, std::string_view name,
                  at::ScalarType dtype, const MaybeTensor& rows) {
  TORCH_CHECK(!rows || parts.size() <= 4, "dequantize: rows cannot be chosen where the scales are coded");
  return Packed{codes, format, parts, name}.with({rows}, [&](const ops::Quantized& weights) {
    const Tensor out = codes.new_empty({rows ? rows->numel() : weights.rows(), weights.depth()}, dtype);
    ops::dequantize(stream(), "dequantize", view_of(out), weights, view_of(rows));
    return out;
  });
}

Tensor quantized_linear(const Tensor& codes, std::string_view format, const Parts& parts,
                        std::string_view name, const Tensor& input, const MaybeTensor& bias,
                        bool may_round_input) {
  TORCH_CHECK(input.dim() > 0, "quantized_linear: the input is a scalar");
  return Packed{codes, format, parts, name}.with({input, bias}, [&](ops::Quantized weights) {
    TORCH_CHECK(input.size(-1) == weights.depth(), name, " takes ", weights.depth(),
                " features, but got shape ", input.sizes());
    weights.may_round_input = may_round_input;
    at::DimVector shape(input.sizes());
    shape.back() = 1;
    const int64_t samples = c10::multiply_integers(shape);
    shape.back() = weights.rows();
    const Tensor out = input.new_empty(shape);
    ops::quantized_matmul(stream(), "quantized_linear", view_of(out.view({samples, weights.rows()})),
                          view_of(input.reshape({samples, input.size(-1)})), weights, view_of(bias));
    return out;
  });
}

Tensor quantized_linear_backward(const Tensor& codes, std::string_view format, const Parts& parts,
                                 std::string_view name, const Tensor& gradient) {
  return Packed{codes, format, parts, name}.with({gradient}, [&](const ops::Quantized& weights) {
    const Tensor out = gradient.new_empty({gradient.size(0), weights.depth()});
    ops::quantized_matmul_gradient(stream(), "quantized_linear_backward", view_of(out), view_of(gradient),
                                   weights);
    return out;
  });
}

Tensor multiply_bytes(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 2 && b.dim() == 2, "_int_mm: expected two matrices, but got ", a.dim(), "D and ",
              b.dim(), "D");
  TORCH_CHECK((a.scalar_type() == at::kChar || a.scalar_type() == at::kByte) && b.scalar_type() == at::kChar,
              "_int_mm: expected int8, but got ", a.scalar_type(), " and ", b.scalar_type());
  const Tensor out = a.new_empty({a.size(0), b.size(1)}, at::kInt);
  const auto operand = [&](const Tensor& bytes) {
    return a.scalar_type() == at::kChar ? bytes : bytes.to(at::kInt);
  };
  ops::matmul(stream(), "_int_mm", view_of(out), view_of(operand(a)), view_of(operand(b)));
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(pumice, m) {
  const auto add = [&](const char* name, const char* rest, auto* kernel) {
    const std::string packed = "(Tensor codes, str format, Tensor?[] parts, str name, ";
    m.def((name + packed + rest + ") -> Tensor").c_str());
    m.impl(name, c10::DispatchKey::CompositeExplicitAutograd, kernel);
  };
  add("dequantize", "ScalarType dtype, Tensor? rows", dequantize);
  add("quantized_linear", "Tensor input, Tensor? bias, bool may_round_input", quantized_linear);
  add("quantized_linear_backward", "Tensor gradient", quantized_linear_backward);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) { define(m, "_int_mm", multiply_bytes, {.keeps_dtype = false}); }

}  // namespace pumice::pytorch
