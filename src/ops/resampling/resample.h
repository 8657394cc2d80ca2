#pragma once

#include "ops/host_data.h"
#include "ops/resampling/filters.h"

namespace pumice::ops {

/// How one dimension is resized.
struct Resampling {
  int dim;
  /// Where each output lies among the inputs, whose centres are whole numbers. Frameworks differ in how they
  /// round these, and so work them out themselves. The nearest filter takes the input at or below each.
  std::vector<double> places;
  Filter filter = Filter::Nearest;
  /// Stretches the filter, to smooth what shrinks.
  double width = 1;
  /// Whether taps beyond the ends are left out, rather than given the end's element.
  bool excludes_outside = false;
  double sharpness = kUsualSharpness;
  /// If not empty, the first input that each output may take, for a framework whose rounding cuts a filter
  /// short.
  std::vector<double> firsts;
};

/// Resizes along each of `axes`. Any filter but the nearest takes floats, or bytes, which are rounded after
/// each axis and so keep to the order given.
void resample(LiveStream& stream, std::string_view name, const View& out, const View& input,
              std::vector<Resampling> axes);
void resample_backward(LiveStream& stream, std::string_view name, const View& input_gradient,
                       const View& output_gradient, std::vector<Resampling> axes);

}  // namespace pumice::ops
