// The short-time Fourier transform. Its frames are short, so it is one product with a table of waves.

#include <limits>
#include <numbers>

#include "operators/table.h"
#include "ops/products/matmul.h"
#include "ops/windows/sliding.h"

namespace pumice::onnx {
namespace {

/// (bin, part of the result, sample, part of the signal), with the window in it.
View waves(const Call& call, int64_t bins, int64_t length, int64_t signal_parts) {
  return call.map({bins, 2, length, signal_parts}, [&](Expression& at) {
    // In quarters of a step, so that the sine is the cosine a whole number of them later, and zeros are
    // exact.
    const Value quarter_turn = at.argument(length, DType::I64);
    const Value bin = at.coordinate(0).to(DType::I64);
    const Value steps = 4 * bin * at.coordinate(2);
    const Value part = at.coordinate(1);
    const Value phase = (steps + (4 + part - at.coordinate(3)) * quarter_turn) % (4 * quarter_turn);
    const Value past_zero = abs(phase - 2 * quarter_turn) - quarter_turn;
    const Value wave = sin(past_zero.to(DType::F32) * at.argument(std::numbers::pi / 2 / length, DType::F32));
    return call.has(2) ? wave * at.read(call[2].repeat(1, 1)) : wave;
  });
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
  const View table =
      waves(call, call.node.flag("onesided") ? length / 2 + 1 : length, length, signal.shape[2]);
  View out = call.result({signal.shape[0], count, table.shape[0], 2});
  // PyTorch exports `angle` so that an imaginary part of zero counts as negative. The first bin's phase would
  // then be -π in a vocoder that was trained on π.
  const auto store = [&](Expression& at, Value sum) {
    at.write(out, where((sum == 0) & at.coordinate(3), std::numeric_limits<float>::min(), sum));
  };
  const auto as_matrix = [](const View& view) { return ops::Axes{view.shape, {}, {0, 1}, {2, 3}}; };
  ops::contract(call.stream, {call.node.type, signal.dtype, as_matrix(frames),
                              [&](Expression& at) { return at.read(frames); }, as_matrix(table),
                              [&](Expression& at) { return at.read(table); }, as_matrix(out), store,
                              ops::Precision::Full});
  return out;
}

void check_transform(const Node& node) {
  require<Unsupported>(node.inputs[0].dtype != DType::F64, "its signal is float64");
}

}  // namespace

Table spectrum_operators() { return {{"STFT", {short_time_transform, check_transform}}}; }

}  // namespace pumice::onnx
