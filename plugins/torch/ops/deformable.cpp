// torchvision's deform_conv2d. Its own autograd function calls both of these.

#include "ops/windows/deformable.h"

#include "dispatch/define.h"

namespace pumice::pytorch {
namespace {

/// The arguments that both operators end with.
struct DeformableCall {
  explicit DeformableCall(Arguments arguments) : has_mask(arguments.back().toBool()) {
    const Arguments numbers = arguments.slice(arguments.size() - 9);
    const auto pair = [&](size_t first) { return Dims{numbers[first].toInt(), numbers[first + 1].toInt()}; };
    convolution = {.sliding = {pair(0), pair(2), pair(4)}, .groups = numbers[6].toInt()};
    for (const c10::IValue& operand : arguments.slice(arguments.size() - 14, 5))
      operands.push_back(operand.toTensor());
  }

  /// Of the input, the weight, the offsets, the mask and the bias, or of their gradients.
  ops::Deformable views_of(const std::vector<Tensor>& tensors) const {
    return {view_of(tensors[0]), view_of(tensors[1]), view_of(tensors[2]),
            has_mask ? std::optional(view_of(tensors[3])) : std::nullopt, view_of(tensors[4])};
  }

  bool has_mask;
  ops::Convolution convolution;
  std::vector<Tensor> operands;
};

void deformable_forward(Arguments arguments, Outputs& out) {
  const DeformableCall call(arguments);
  const ops::Deformable operands = call.views_of(call.operands);
  const Dims shape = call.convolution.output_shape(operands.input.shape, operands.weight.shape);
  out.deliver(0, call.operands[0].new_empty(sizes_of(shape)));
  ops::deformable_convolution(stream(), call.convolution, view_of(out[0]), operands);
}

void deformable_backward(Arguments arguments, Outputs& out) {
  const DeformableCall call(arguments);
  std::vector<Tensor> gradients;
  for (const Tensor& operand : call.operands) gradients.push_back(at::empty_like(operand));
  if (!call.has_mask) gradients[3].zero_();
  ops::deformable_convolution_gradients(stream(), call.convolution, call.views_of(gradients),
                                        view_of(arguments[0].toTensor()), call.views_of(call.operands));
  for (size_t index = 0; index < gradients.size(); ++index) out.deliver(index, gradients[index]);
}

}  // namespace

TORCH_LIBRARY_IMPL(torchvision, PrivateUse1, m) {
  register_extension(m, "deform_conv2d", deformable_forward);
  register_extension(m, "_deform_conv2d_backward", deformable_backward);
}

}  // namespace pumice::pytorch
