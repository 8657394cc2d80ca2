// The taps are sampled into a matrix, which the weight multiplies. Channels are innermost throughout, because
// they share their places.

#include "ops/windows/deformable.h"

#include "base/check.h"
#include "ops/indexing/indexing.h"
#include "ops/products/matmul.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {
namespace {

constexpr std::string_view kDeformable = "deformable_convolution";
/// The pixels around a tap, row by row.
constexpr int kCorners = 4;

/// Samples are (batch, y, x, tap's y, tap's x, group of the offsets, channel), and taps have one channel.
class Deformation {
 public:
  Deformation(Stream& stream, const Convolution& convolution, const Deformable& operands, const View& output)
      : stream_(stream),
        convolution_(convolution),
        operands_(operands),
        type_(arithmetic_type(operands.input.dtype)),
        taps_(checked_taps(output)),
        samples_(taps_.slice(0, 6) + Dims{operands.input.shape[1] / taps_[5]}),
        pixels_(empty(stream, type_, operands.input.shape.pick({0, 2, 3, 1}))),
        places_(empty(stream, graph::index_type(pixels_.numel()), Dims{kCorners} + taps_)),
        shares_(empty(stream, type_, places_.shape)) {
    copy(stream, pixels_, operands.input.permute({0, 2, 3, 1}));
    for_each(stream, kDeformable, places_.select(0, 0), [&](Expression& at) { locate(at); });
  }

  View empty_samples() const { return empty(stream_, type_, samples_); }

  View sample() const {
    View samples = empty_samples();
    map(stream_, kDeformable, samples, [&](Expression& at) {
      Value sum = 0;
      for (int corner = 0; corner < kCorners; ++corner) {
        const Value pixel = read_pixel(at, corner);
        sum = sum + pixel * at.read(shares_.select(0, corner));
      }
      return sum;
    });
    return samples;
  }

  void spread(const View& input_gradient, const View& sample_gradient) const {
    const View sums = empty(stream_, type_, pixels_.shape);
    fill(stream_, sums, 0);
    for (int corner = 0; corner < kCorners; ++corner) {
      const View parts = empty_samples();
      map(stream_, kDeformable, parts, [&](Expression& at) {
        const Value share = at.read(shares_.select(0, corner));
        return share * at.read(sample_gradient);
      });
      const Subscript place{places_.select(0, corner), sums.shape.slice(0, 3).product(), sums.shape[3], false,
                            -1};
      scatter(stream_, kDeformable, first_pixel(sums).expand(samples_), parts, {&place, 1}, Combine::Add);
    }
    copy(stream_, input_gradient.permute({0, 2, 3, 1}), sums);
  }

  void differentiate_taps(const Deformable& gradients, const View& sample_gradient) const {
    const View dots = empty(stream_, type_, places_.shape);
    for (int corner = 0; corner < kCorners; ++corner) {
      const auto load = [&](Expression& at) {
        const Value pixel = read_pixel(at, corner);
        at.yield(pixel * at.read(sample_gradient));
      };
      const auto finish = [&](Expression& at) { at.write(dots.select(0, corner), at.given(0, type_)); };
      reduce(stream_, {kDeformable, sample_gradient, {6}, {Reducer::Sum}, load, finish});
    }
    for_each(stream_, kDeformable, by_tap(gradients.offsets, 0), [&](Expression& at) {
      const auto dot = [&](int corner) { return at.read(dots.select(0, corner)); };
      const std::array corners{dot(0), dot(1), dot(2), dot(3)};
      const std::array place{position(at, 0), position(at, 1)};
      const auto between = [&](int axis, Value first, Value second) {
        const Value gap = second - first;
        return first + gap * (place[axis] - floor(place[axis]));
      };
      const Value factor = read_mask(at);
      const Value upper = between(1, corners[0], corners[1]);
      const Value lower = between(1, corners[2], corners[3]);
      const Value upper_slope = corners[1] - corners[0];
      at.write(by_tap(gradients.offsets, 0), factor * (lower - upper));
      at.write(by_tap(gradients.offsets, 1), factor * between(0, upper_slope, corners[3] - corners[2]));
      if (gradients.mask) at.write(by_tap(*gradients.mask, 0), between(0, upper, lower));
    });
  }

 private:
  Dims checked_taps(const View& output) const {
    const Dims& image = operands_.input.shape;
    const Dims& filter = operands_.weight.shape;
    const Dims& offsets = operands_.offsets.shape;
    require(image.size() == 4 && offsets.size() == 4 && is_float(operands_.input.dtype),
            "{}: expected floats and offsets of 4 dimensions, but got {} of shape {}, and {}", kDeformable,
            name_of(operands_.input.dtype), to_string(image), to_string(offsets));
    const Dims shape = convolution_.output_shape(image, filter);
    require_shape(kDeformable, "the output", output, shape);
    const int64_t taps = filter[2] * filter[3];
    const int64_t groups = offsets[1] / (2 * taps);
    require(groups > 0 && image[1] % groups == 0,
            "{}: {} offsets for {} taps do not divide {} channels into groups", kDeformable, offsets[1], taps,
            image[1]);
    require_shape(kDeformable, "the offsets", operands_.offsets,
                  {shape[0], 2 * groups * taps, shape[2], shape[3]});
    if (operands_.mask)
      require_shape(kDeformable, "the mask", *operands_.mask, {shape[0], groups * taps, shape[2], shape[3]});
    if (operands_.bias) require_shape(kDeformable, "the bias", *operands_.bias, {shape[1]});
    return {shape[0], shape[2], shape[3], filter[2], filter[3], groups, 1};
  }

  /// One of the numbers that the offsets or the mask have for each tap.
  View by_tap(const View& numbers, int which) const {
    const View split = numbers.split(1, taps_[5]).split(2, taps_[3]).split(3, taps_[4]);
    return split.permute({0, 5, 6, 2, 3, 1, 4}).slice(6, which, 1);
  }
  View first_pixel(const View& pixels) const {
    return pixels.select(0, 0).select(0, 0).select(0, 0).split(0, taps_[5]);
  }
  Value read_mask(Expression& at) const { return operands_.mask ? at.read(by_tap(*operands_.mask, 0)) : 1; }

  Value position(Expression& at, int axis) const {
    const Sliding& sliding = convolution_.sliding;
    View usual{nullptr, DType::I32, -sliding.padding[axis], taps_, Dims::filled(taps_.size(), 0)};
    usual.strides[1 + axis] = sliding.stride[axis];
    usual.strides[3 + axis] = sliding.dilation[axis];
    const Value offset = at.read(by_tap(operands_.offsets, axis)).to(type_);
    return offset + at.read(usual);
  }

  /// Writes the number of each corner's pixel, or -1 outside the image, and its share in the sample.
  void locate(Expression& at) const {
    const std::array place{position(at, 0), position(at, 1)};
    const std::array size{at.argument(pixels_.shape[1], places_.dtype),
                          at.argument(pixels_.shape[2], places_.dtype)};
    const Value factor = read_mask(at);
    const Value image = at.coordinate(0);
    for (int corner = 0; corner < kCorners; ++corner) {
      Value inside = true;
      Value number = image;
      Value share = factor;
      for (int axis = 0; axis < 2; ++axis) {
        const int further = axis == 0 ? corner / 2 : corner % 2;
        const Value before = floor(place[axis]);
        const Value pixel = before + further;
        inside = inside & (pixel >= 0);
        inside = inside & (pixel < size[axis]);
        number = number * size[axis];
        number = number + pixel.to(places_.dtype);
        share = share * (further != 0 ? place[axis] - before : 1 - (place[axis] - before));
      }
      at.write(places_.select(0, corner), where(inside, number, -1));
      at.write(shares_.select(0, corner), where(inside, share, 0));
    }
  }

  Value read_pixel(Expression& at, int corner) const {
    const Value place = at.read(places_.select(0, corner));
    return at.read(first_pixel(pixels_), {place >= 0, place * at.argument(pixels_.shape[3], places_.dtype)});
  }

  Stream& stream_;
  const Convolution& convolution_;
  const Deformable& operands_;
  DType type_;
  Dims taps_;
  Dims samples_;
  View pixels_;
  View places_;
  View shares_;
};

/// One of the product's three tensors, with its dimensions by role. Any two make the third.
struct GroupedMatrix {
  static GroupedMatrix of_samples(const View& samples, int64_t groups) {
    const Dims shape = samples.shape.slice(0, 5) + Dims{groups, samples.shape.from(5).product() / groups};
    return {View::contiguous(samples.storage, samples.dtype, shape), {5}, {0, 1, 2}, {3, 4, 6}};
  }
  static GroupedMatrix of_weight(const View& weight, int64_t groups) {
    return {weight.split(0, groups), {0}, {1}, {3, 4, 2}};
  }
  static GroupedMatrix of_output(const View& output, int64_t groups) {
    return {output.split(1, groups), {1}, {2}, {0, 3, 4}};
  }

  GroupedMatrix transposed() const { return {view, group, columns, rows}; }
  Axes axes() const { return {view.shape, group, rows, columns}; }

  View view;
  Dims group;
  Dims rows;
  Dims columns;
};

/// `a` times the transpose of `b`.
void multiply_groups(Stream& stream, Precision precision, const GroupedMatrix& out, const GroupedMatrix& a,
                     const GroupedMatrix& b, const std::optional<View>& addend = std::nullopt) {
  const auto store = [&](Expression& at, Value sum) {
    at.write(out.view, addend ? sum + at.read(*addend) : sum);
  };
  contract(stream, {kDeformable, arithmetic_type(out.view.dtype), a.axes(),
                    [&](Expression& at) { return at.read(a.view); }, b.axes(),
                    [&](Expression& at) { return at.read(b.view); }, out.axes(), store, precision});
}

}  // namespace

void deformable_convolution(Stream& stream, const Convolution& convolution, const View& out,
                            const Deformable& operands) {
  const int64_t groups = convolution.groups;
  const View samples = Deformation(stream, convolution, operands, out).sample();
  std::optional<View> bias;
  if (operands.bias) bias = operands.bias->split(0, groups).repeat(2, 1).repeat(3, 1);
  multiply_groups(stream, convolution.precision, GroupedMatrix::of_output(out, groups),
                  GroupedMatrix::of_weight(operands.weight, groups),
                  GroupedMatrix::of_samples(samples, groups), bias);
}

void deformable_convolution_gradients(Stream& stream, const Convolution& convolution,
                                      const Deformable& gradients, const View& output_gradient,
                                      const Deformable& operands) {
  const int64_t groups = convolution.groups;
  const Deformation deformation(stream, convolution, operands, output_gradient);
  const auto upstream = GroupedMatrix::of_output(output_gradient, groups);
  multiply_groups(stream, convolution.precision, GroupedMatrix::of_weight(gradients.weight, groups), upstream,
                  GroupedMatrix::of_samples(deformation.sample(), groups).transposed());
  if (gradients.bias) {
    const View sums = gradients.bias->repeat(0, 1).repeat(2, 1).repeat(3, 1);
    fold(stream, kDeformable, Reducer::Sum, sums, output_gradient, {0, 2, 3});
  }
  const View sample_gradient = deformation.empty_samples();
  multiply_groups(stream, convolution.precision, GroupedMatrix::of_samples(sample_gradient, groups),
                  upstream.transposed(), GroupedMatrix::of_weight(operands.weight, groups).transposed());
  deformation.spread(gradients.input, sample_gradient);
  deformation.differentiate_taps(gradients, sample_gradient);
}

}  // namespace pumice::ops
