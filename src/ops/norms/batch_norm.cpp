#include "ops/norms/batch_norm.h"

#include "base/check.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {
namespace {

constexpr std::string_view kBatchNorm = "batch_norm";

/// Checks a BatchNorm, and lines its per-channel views up with the input.
struct Channels {
  explicit Channels(const BatchNorm& checked) : norm(checked), type(arithmetic_type(norm.input.dtype)) {
    const View& input = norm.input;
    require(input.rank() >= 2, "{}: expected 2 or more dimensions, but got shape {}", kBatchNorm,
            to_string(input.shape));
    require(is_float(input.dtype), "{}: expected floats, but got {}", kBatchNorm, name_of(input.dtype));
    others = Dims{0} + Dims::range(2, input.rank());
    count = static_cast<double>(input.shape.pick(others).product());
  }

  View operator()(View view, std::string_view role) const {
    require_shape(kBatchNorm, role, view, {norm.input.shape[1]});
    for (const int64_t dim : others) view = view.repeat(static_cast<int>(dim), 1);
    return view;
  }

  Value read(Expression& at, const std::optional<View>& view, std::string_view role) const {
    if (!view) fail("{}: {} is missing", kBatchNorm, role);
    return at.read((*this)(*view, role)).to(type);
  }
  Value weighted(Expression& at, Value value) const {
    return norm.weight ? value * read(at, norm.weight, "the weight") : value;
  }
  Value bias(Expression& at) const {
    return norm.bias ? read(at, norm.bias, "the bias") : at.constant(0, type);
  }
  Value running_mean(Expression& at) const { return read(at, norm.running_mean, "the running mean"); }
  Value running_variance(Expression& at) const {
    return read(at, norm.running_variance, "the running variance");
  }
  Value inverse_deviation(Expression& at, Value variance) const {
    return 1 / sqrt(variance + at.argument(norm.epsilon, type));
  }

  const BatchNorm& norm;
  DType type;
  /// The dimensions that are not the channel's, and how many elements they hold.
  Dims others;
  double count;
};

}  // namespace

void batch_norm_training(Stream& stream, const BatchNorm& norm, double momentum, const View& out,
                         const BatchStatistics& saved) {
  const Channels channels(norm);
  const DType type = channels.type;
  require_shape(kBatchNorm, "the output", out, norm.input.shape);

  const auto finish = [&](Expression& channel) {
    const Value mean = channel.given(0, type);
    const Value deviations = channel.given(1, type);
    const Value scale =
        channels.inverse_deviation(channel, deviations / channel.argument(channels.count, type));
    channel.write(channels(saved.mean, "the saved mean"), mean);
    channel.write(channels(saved.inverse_deviation, "the saved deviation"), scale);

    const auto update = [&](const View& running, Value old, Value measured) {
      channel.write(channels(running, "a running statistic"),
                    channel.argument(momentum, type) * measured + channel.argument(1 - momentum, type) * old);
    };
    if (norm.running_mean) update(*norm.running_mean, channels.running_mean(channel), mean);
    if (norm.running_variance) {
      update(*norm.running_variance, channels.running_variance(channel),
             deviations / channel.argument(channels.count - norm.correction, type));
    }
    channel.yield(mean);
    channel.yield(channels.weighted(channel, scale));
    channel.yield(channels.bias(channel));
  };
  reduce(stream, {kBatchNorm,
                  norm.input,
                  channels.others,
                  {Reducer::Moments},
                  [&](Expression& element) { element.yield(element.read(norm.input)); },
                  finish,
                  [&](Expression& element) {
                    const Value centred = element.read(norm.input) - element.given(0, type);
                    element.write(out, centred * element.given(1, type) + element.given(2, type));
                  }});
}

void batch_norm_inference(Stream& stream, const BatchNorm& norm, const View& out) {
  const Channels channels(norm);
  require_shape(kBatchNorm, "the output", out, norm.input.shape);
  map(stream, kBatchNorm, out, [&](Expression& element) {
    const Value scale = channels.inverse_deviation(element, channels.running_variance(element));
    const Value centred = element.read(norm.input) - channels.running_mean(element);
    return centred * channels.weighted(element, scale) + channels.bias(element);
  });
}

void batch_norm_backward(Stream& stream, const BatchNorm& norm, const std::optional<BatchStatistics>& saved,
                         const View& output_gradient, const BatchNormGradients& gradients) {
  const Channels channels(norm);
  const DType type = channels.type;
  require_shape(kBatchNorm, "the output's gradient", output_gradient, norm.input.shape);
  const auto mean = [&](Expression& at) {
    return saved ? channels.read(at, saved->mean, "the saved mean") : channels.running_mean(at);
  };

  Reduction reduction{"batch_norm_backward", norm.input, channels.others, {Reducer::Sum, Reducer::Sum}};
  reduction.load = [&](Expression& element) {
    const Value gradient = element.read(output_gradient).to(type);
    element.yield(gradient);
    element.yield(gradient * (element.read(norm.input) - mean(element)));
  };
  reduction.finish = [&](Expression& channel) {
    const Value sum = channel.given(0, type);
    const Value dot = channel.given(1, type);
    const Value scale = saved ? channels.read(channel, saved->inverse_deviation, "the saved deviation")
                              : channels.inverse_deviation(channel, channels.running_variance(channel));
    if (gradients.weight) channel.write(channels(*gradients.weight, "the weight's gradient"), dot * scale);
    if (gradients.bias) channel.write(channels(*gradients.bias, "the bias's gradient"), sum);
    if (!gradients.input) return;
    const Value count = channel.argument(channels.count, type);
    channel.yield(channels.weighted(channel, scale));
    channel.yield(mean(channel));
    channel.yield(sum / count);
    channel.yield(dot * scale * scale / count);
  };
  if (gradients.input) {
    reduction.revisit = [&](Expression& element) {
      Value gradient = element.read(output_gradient);
      if (saved) {
        // The batch's mean and variance depend on each element too.
        const Value centred = element.read(norm.input) - element.given(1, type);
        gradient = gradient - element.given(2, type) - centred * element.given(3, type);
      }
      element.write(*gradients.input, gradient * element.given(0, type));
    };
  }
  reduce(stream, reduction);
}

}  // namespace pumice::ops
