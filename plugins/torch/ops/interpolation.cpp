// `interpolate`. Places are rounded just as PyTorch's CPU rounds them, so that each output takes the same
// inputs.

#include "dispatch/define.h"
#include "ops/resampling/resample.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;
using ops::Filter;

struct Interpolation {
  Filter filter;
  /// Whether the nearest filter measures from the centres.
  bool is_exact = false;
  bool smooths = false;
};

/// The CPU has several kernels for a mode, and each rounds in its own way.
enum class CpuKernel : uint8_t { General, ChannelsLast, GeneralBackward };

struct ResizedAxis {
  int dim;
  int64_t inputs;
  int64_t outputs;
  bool aligns_corners;
  /// Zero if it follows from the sizes.
  double magnification;
};

template <class Real>
Real step_of(const ResizedAxis& axis) {
  if (axis.aligns_corners)
    return axis.outputs > 1 ? static_cast<Real>(axis.inputs - 1) / static_cast<Real>(axis.outputs - 1) : 0;
  return axis.magnification > 0 ? static_cast<Real>(1 / axis.magnification)
                                : static_cast<Real>(axis.inputs) / static_cast<Real>(axis.outputs);
}

template <class Real>
double place_of_output(const Interpolation& mode, CpuKernel kernel, const ResizedAxis& axis, Real step,
                       int64_t output) {
  constexpr Real kHalf = 0.5;
  // Rounded once, as the CPU's fused multiply-add is.
  const auto scaled = [&](Real offset, Real shift) {
    return static_cast<Real>(static_cast<double>(static_cast<Real>(output) + offset) * step + shift);
  };
  if (mode.filter == Filter::Nearest && mode.is_exact)
    return std::floor(
        static_cast<float>(kernel == CpuKernel::General ? scaled(kHalf, -kHalf) + kHalf : scaled(kHalf, 0)));
  if (mode.filter == Filter::Nearest) {
    // That kernel ignores the magnification for these sizes. So does the CPU's backward pass, always, which
    // then is no gradient of the general kernel.
    const bool is_whole = axis.outputs == axis.inputs || axis.outputs == 2 * axis.inputs;
    const int64_t whole = axis.outputs == axis.inputs ? output : output / 2;
    return kernel == CpuKernel::ChannelsLast && is_whole ? static_cast<double>(whole)
                                                         : std::floor(static_cast<float>(scaled(0, 0)));
  }
  if (mode.smooths) return static_cast<double>(scaled(kHalf, 0)) - 0.5;
  if (axis.aligns_corners) return scaled(0, 0);
  // The CPU's cubic gradient is compiled without fused multiply-adds.
  if (mode.filter == Filter::Cubic && kernel == CpuKernel::GeneralBackward) return scaled(kHalf, 0) - kHalf;
  return scaled(kHalf, -kHalf);
}

template <class Real>
ops::Resampling resampling_of(const Interpolation& mode, CpuKernel kernel, const ResizedAxis& axis) {
  const Real step = step_of<Real>(axis);
  ops::Resampling resampling{axis.dim, std::vector<double>(axis.outputs), mode.filter};
  for (int64_t output = 0; output < axis.outputs; ++output)
    resampling.places[output] = place_of_output(mode, kernel, axis, step, output);
  if (mode.smooths) {
    resampling.width = std::max<double>(step, 1);
    resampling.excludes_outside = true;
    resampling.sharpness = -0.5;
    const Real reach = static_cast<Real>(ops::radius_of(mode.filter)) * std::max<Real>(step, 1);
    for (const double place : resampling.places)
      resampling.firsts.push_back(std::floor((static_cast<Real>(place + 0.5) - reach) + 0.5));
  }
  return resampling;
}

bool takes_channels_last_kernel(const Tensor& given, at::IntArrayRef sizes) {
  const bool has_channels_last =
      sizes.size() > 1 && given.is_contiguous(sizes.size() == 2 ? at::MemoryFormat::ChannelsLast
                                                                : at::MemoryFormat::ChannelsLast3d);
  return (has_channels_last && given.size(1) > 3) || (sizes.size() == 2 && sizes[0] + sizes[1] <= 128);
}

/// `options` are whether corners align, unless the filter is the nearest, and then the magnifications.
void interpolate(const Interpolation& mode, bool is_backward, const Tensor& out, const Tensor& given,
                 Arguments options) {
  const bool is_nearest = mode.filter == Filter::Nearest;
  TORCH_CHECK_NOT_IMPLEMENTED(
      is_nearest || given.is_floating_point() || given.is_complex() || given.scalar_type() == at::kByte,
      "interpolate: expected floats or uint8, but got ", given.scalar_type());
  const Tensor& original = is_backward ? out : given;
  const Tensor& resized = is_backward ? given : out;
  CpuKernel kernel = is_backward ? CpuKernel::GeneralBackward : CpuKernel::General;
  if (is_nearest && takes_channels_last_kernel(given, resized.sizes().slice(2)))
    kernel = CpuKernel::ChannelsLast;
  const bool is_double = c10::toRealValueType(given.scalar_type()) == at::kDouble &&
                         (!is_nearest || kernel == CpuKernel::General);

  std::vector<ops::Resampling> axes;
  for (int dim = static_cast<int>(given.dim()) - 1; dim >= 2; --dim) {
    const ResizedAxis axis{dim, original.size(dim), resized.size(dim), !is_nearest && options[0].toBool(),
                           options[options.size() - given.dim() + dim].toOptional<double>().value_or(0)};
    if (axis.inputs == axis.outputs && (mode.filter == Filter::Linear || mode.smooths)) continue;
    axes.push_back(is_double ? resampling_of<double>(mode, kernel, axis)
                             : resampling_of<float>(mode, kernel, axis));
  }
  (is_backward ? ops::resample_backward : ops::resample)(stream(),
                                                         is_backward ? "interpolate_backward" : "interpolate",
                                                         view_of(out), view_of(given), std::move(axes));
}

template <class Forward, class Backward>
void add_interpolation(torch::Library& library, const std::string& name, Interpolation mode) {
  register_kernel(library, name.c_str(), [mode](Arguments arguments, Outputs& outputs) {
    const Checked<Forward> checked(arguments, outputs);
    interpolate(mode, false, outputs[0], arguments[0].toTensor(), arguments.slice(2));
  });
  register_kernel(library, (name + "_backward").c_str(), [mode](Arguments arguments, Outputs& outputs) {
    const Checked<Backward> checked(arguments, outputs);
    interpolate(mode, true, outputs[0], arguments[0].toTensor(), arguments.slice(3));
  });
}

}  // namespace

#define PUMICE_INTERPOLATION(name, ...) \
  add_interpolation<structured_##name, structured_##name##_backward>(m, #name, {__VA_ARGS__})

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  PUMICE_INTERPOLATION(upsample_nearest1d, .filter = Filter::Nearest);
  PUMICE_INTERPOLATION(upsample_nearest2d, .filter = Filter::Nearest);
  PUMICE_INTERPOLATION(upsample_nearest3d, .filter = Filter::Nearest);
  PUMICE_INTERPOLATION(_upsample_nearest_exact1d, .filter = Filter::Nearest, .is_exact = true);
  PUMICE_INTERPOLATION(_upsample_nearest_exact2d, .filter = Filter::Nearest, .is_exact = true);
  PUMICE_INTERPOLATION(_upsample_nearest_exact3d, .filter = Filter::Nearest, .is_exact = true);
  PUMICE_INTERPOLATION(upsample_linear1d, .filter = Filter::Linear);
  PUMICE_INTERPOLATION(upsample_bilinear2d, .filter = Filter::Linear);
  PUMICE_INTERPOLATION(upsample_trilinear3d, .filter = Filter::Linear);
  PUMICE_INTERPOLATION(upsample_bicubic2d, .filter = Filter::Cubic);
  PUMICE_INTERPOLATION(_upsample_bilinear2d_aa, .filter = Filter::Linear, .smooths = true);
  PUMICE_INTERPOLATION(_upsample_bicubic2d_aa, .filter = Filter::Cubic, .smooths = true);
#if __has_include(<ATen/ops/_upsample_lanczos2d_aa_meta.h>)
  PUMICE_INTERPOLATION(_upsample_lanczos2d_aa, .filter = Filter::Lanczos, .smooths = true);
#endif
}

#undef PUMICE_INTERPOLATION

}  // namespace pumice::pytorch
