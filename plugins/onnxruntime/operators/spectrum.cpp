// Fourier transforms, and the windows and filters that go with them. A last dimension of 2 holds the parts of
// complex numbers, and one of 1 holds real ones.

#include <cmath>
#include <limits>

#include "operators/table.h"
#include "ops/spectra/fourier.h"
#include "ops/spectra/roots.h"
#include "ops/windows/sliding.h"

namespace pumice::onnx {
namespace {

Dims without_parts(const Dims& shape) { return shape.slice(0, shape.size() - 1); }

Value read_number(Expression& at, const View& parts, const graph::Reach& reach = {}) {
  const auto part = [&](int number) { return at.read(parts.select(parts.rank() - 1, number), reach); };
  const Value real = part(0);
  return parts.shape.back() == 2 ? complex(real, part(1)) : real;
}

/// A temporary for real numbers or for complex ones, which fusion usually does away with.
View numbers(const Call& call, const Dims& shape, int64_t parts) {
  const DType real = arithmetic_type(call.node.inputs[0].dtype);
  return ops::empty(call.stream, parts == 2 ? complex_type(real) : real, checked_shape(shape));
}

/// The first `bins` of the transform along one dimension.
View spectrum_of(const Call& call, const ops::Transform& transform, const View& signal, int64_t bins) {
  const auto dim = static_cast<int>(transform.dims[0]);
  const View spectrum =
      numbers(call, is_complex(signal.dtype) ? signal.shape : signal.slice(dim, 0, bins).shape, 2);
  ops::fourier_transform(call.stream, transform, spectrum, signal);
  return spectrum.slice(dim, 0, bins);
}

/// An imaginary part of zero becomes `zero`.
View in_parts(const Call& call, const View& source, float zero = 0) {
  View out = call.result(source.shape + Dims{is_complex(source.dtype) ? 2 : 1});
  ops::for_each(call.stream, call.node.type, source, [&](Expression& at) {
    const Value x = at.read(source);
    at.write(out.select(source.rank(), 0), x.real());
    if (!is_complex(source.dtype)) return;
    at.write(out.select(source.rank(), 1), zero != 0 ? where(x.imag() == 0, zero, x.imag()) : x.imag());
  });
  return out;
}

View discrete_transform(const Call& call) {
  const View x = call.of_rank_at_least(2);
  const int64_t parts = x.shape.back();
  const int64_t axis = call.has(2)
                           ? call.number(2).as<int64_t>()
                           : call.node.find<int64_t>("axis").value_or(call.node.version < 20 ? 1 : -2);
  const int dim = dim_of(axis, x.rank());
  require((parts == 1 || parts == 2) && dim < x.rank() - 1,
          "a signal of shape {} has no transform along axis {}", to_string(x.shape), axis);
  const bool inverse = call.node.flag("inverse");
  const bool onesided = call.node.flag("onesided");
  const bool gives_real = inverse && onesided;
  const int64_t length = call.has(1)  ? call.number(1).as<int64_t>()
                         : gives_real ? 2 * (x.shape[dim] - 1)
                                      : x.shape[dim];
  require(length > 0 && x.shape[dim] > 0, "{} samples have no transform of length {}", x.shape[dim], length);

  const View taken = x.slice(dim, 0, gives_real ? length / 2 + 1 : length);
  const View signal = numbers(call, without_parts(taken.shape), gives_real ? 2 : parts);
  ops::map(call.stream, call.node.type, signal, [&](Expression& at) {
    if (taken.shape[dim] <= x.shape[dim]) return read_number(at, taken);
    return read_number(at, taken,
                       {.guard = at.coordinate(dim) < at.extent(x.shape[dim]), .bounds = x.span()});
  });
  const ops::Transform transform{
      call.node.type, {dim}, inverse, inverse ? 1 / static_cast<double>(length) : 1};
  if (!gives_real)
    return in_parts(call, spectrum_of(call, transform, signal, onesided ? length / 2 + 1 : length));
  const View samples = numbers(call, signal.slice(dim, 0, length).shape, 1);
  ops::fourier_transform(call.stream, transform, samples, signal);
  return in_parts(call, samples);
}

View short_time_transform(const Call& call) {
  const View signal = padded_to_rank(call.of_rank_at_least(2), std::max(call.shape(0).size(), 3));
  const int64_t step = call.number(1).as<int64_t>();
  const int64_t length = call.has(3)   ? call.number(3).as<int64_t>()
                         : call.has(2) ? call.shape(2).product()
                                       : signal.shape[1];
  if (signal.rank() != 3 || !(signal.shape[2] == 1 || signal.shape[2] == 2) || step < 1 || length < 1 ||
      length > signal.shape[1]) {
    fail("a signal of shape {} has no frames of {} samples, {} apart", to_string(signal.shape), length, step);
  }
  if (call.has(2)) ops::require_shape(call.node.type, "the window", call[2], {length});
  const int64_t count = (signal.shape[1] - length) / step + 1;
  // As (batch, frame, sample, part).
  const View frames =
      ops::slide(signal.transpose(1, 2), {{step}, {0}, {1}}, {count}, {length}).permute({0, 2, 3, 1});
  const View windowed = numbers(call, without_parts(frames.shape), signal.shape[2]);
  ops::map(call.stream, call.node.type, windowed, [&](Expression& at) {
    const Value sample = read_number(at, frames);
    return call.has(2) ? sample * at.read(call[2]) : sample;
  });
  const int64_t bins = call.node.flag("onesided") ? length / 2 + 1 : length;
  // PyTorch exports `angle` so that an imaginary part of zero counts as negative. The first bin's phase would
  // then be -π in a vocoder that was trained on π.
  return in_parts(call, spectrum_of(call, {call.node.type, {2}}, windowed, bins),
                  std::numeric_limits<float>::min());
}

DType computing_type(const Call& call) {
  return call.node.outputs[0].dtype == DType::F64 ? DType::F64 : DType::F32;
}

/// `constant - first cos θ + second cos 2θ`, over one turn.
Operator cosine_window(double constant, double first, double second = 0) {
  return {[=](const Call& call) {
    const int64_t size = call.number(0).as<int64_t>();
    const int64_t period = std::max<int64_t>(size - !call.node.flag("periodic"), 1);
    return call.map({size}, [&](Expression& at) {
      const Value cosine = ops::root_of_unity(at, at.coordinate(0), period, computing_type(call)).real();
      return constant - first * cosine + second * (2 * cosine * cosine - 1);
    });
  }};
}

/// The bins at which the bands start, peak and end, which are evenly spaced in mels.
Integers band_edges(const Call& call, int64_t bands, int64_t length) {
  const auto rate = call.number(2).as<double>();
  const auto lowest = call.number(3).as<double>();
  const auto highest = call.number(4).as<double>();
  const auto bin_of = [&](double hertz) {
    return std::floor(static_cast<double>(length + 1) * hertz / rate);
  };
  for (const double hertz : {lowest, highest}) {
    require(bin_of(hertz) >= 0 && 2 * bin_of(hertz) <= static_cast<double>(length + 1),
            "{} Hz is in no bin of {} samples at {} Hz", hertz, length, rate);
  }
  const auto mels_of = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double step = (mels_of(highest) - mels_of(lowest)) / static_cast<double>(bands + 2);
  Integers edges;
  for (int64_t edge = 0; edge < bands + 2; ++edge) {
    const double mels = mels_of(lowest) + static_cast<double>(edge) * step;
    edges.push_back(static_cast<int64_t>(bin_of(700 * (std::pow(10, mels / 2595) - 1))));
  }
  return edges;
}

View mel_weights(const Call& call) {
  const int64_t bands = call.number(0).as<int64_t>();
  const int64_t length = call.number(1).as<int64_t>();
  View out = call.result({length / 2 + 1, bands});
  const Integers bins = band_edges(call, bands, length);
  const View edges = host_tensor(DType::I64, {bands + 2}, std::as_bytes(std::span(bins)));
  call.write(out, [&](Expression& at) {
    const DType type = computing_type(call);
    const auto edge = [&](int number) { return at.read(edges.slice(0, number, bands)).to(type); };
    const Value bin = at.coordinate(0).to(type);
    const Value peak = edge(1);
    const Value start = edge(0);
    const Value foot = where(bin < peak, start, edge(2));
    return where(bin == peak, 1, where(foot == peak, 0, max((bin - foot) / (peak - foot), 0)));
  });
  return out;
}

}  // namespace

Table spectrum_operators() {
  return {
      {"BlackmanWindow", cosine_window(0.42, 0.5, 0.08)},
      {"DFT", {discrete_transform}},
      {"HammingWindow", cosine_window(25. / 46, 21. / 46)},
      {"HannWindow", cosine_window(0.5, 0.5)},
      {"MelWeightMatrix", {mel_weights}},
      {"STFT", {short_time_transform}},
  };
}

}  // namespace pumice::onnx
