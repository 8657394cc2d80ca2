#include "ops/windows/pooling.h"

#include <cmath>

#include "base/check.h"
#include "ops/reductions/reduction.h"

// Each backward pass gathers: an input element sums over the few windows that could hold it. That needs
// no atomics, and so gives the same bits every time.

namespace pumice::ops {
namespace {

/// `view`, repeated along further dimensions of these sizes.
View append(View view, const Dims& sizes) {
  for (const int64_t size : sizes) view = view.repeat(view.rank(), size);
  return view;
}

/// For each element of `out`, sums `term` over further dimensions of sizes `taps`, and stores `finish(sum)`.
void sum_over_taps(Stream& stream, std::string_view name, const View& out, const Dims& taps,
                   const std::function<Value(Expression&)>& term,
                   const std::function<Value(Expression&, Value)>& finish = nullptr) {
  reduce(stream, {name,
                  append(out, taps),
                  Dims::range(out.rank(), out.rank() + taps.size()),
                  {Reducer::Sum},
                  [&](Expression& at) { at.yield(term(at)); },
                  [&](Expression& at) {
                    const Value sum = at.given(0, out.dtype);
                    at.write(append(out, Dims::filled(taps.size(), 1)), finish ? finish(at, sum) : sum);
                  }});
}

/// Reads `view` inside `sum_over_taps`, at computed `coordinates` of its last dimensions.
Value read_at(Expression& at, View view, const std::vector<Value>& coordinates, Value guard) {
  const int rank = static_cast<int>(coordinates.size());
  const int first = view.rank() - rank;
  const graph::ByteRange bounds = view.span();
  Value shift = 0;
  for (const Value& coordinate : coordinates) {
    shift = shift + coordinate * at.stride(view, first);
    view = view.select(first, 0);
  }
  return at.read(append(view, Dims::filled(2 * rank, 1)), {guard, shift, bounds});
}

void require_pooled(std::string_view name, int rank, const View& input, const View& output) {
  const int first = input.rank() - rank;
  if (first < 0 || output.rank() != input.rank() ||
      output.shape.slice(0, first) != input.shape.slice(0, first)) {
    fail("{}: shape {} cannot be pooled to {}", name, to_string(input.shape), to_string(output.shape));
  }
}

/// The windows of average pooling along one dimension.
class Bins {
 public:
  Bins(const AveragePool& pool, int axis, const View& input, const View& output)
      : pool_(pool),
        axis_(axis),
        size_(input.shape[input.rank() - pool.rank + axis]),
        count_(output.shape[input.rank() - pool.rank + axis]) {
    require<Unsupported>(!adaptive() || (size_ + 1) * (count_ + 1) <= INT32_MAX,
                         "its windows overflow 32 bits");
  }

  /// The most elements in one window, and the most windows over one element.
  int64_t widest() const {
    return adaptive() ? ceil_div(size_, count_) + (size_ % count_ != 0) : pool_.window[axis_];
  }
  int64_t overlap() const {
    return adaptive() ? ceil_div(count_, size_) + (size_ % count_ != 0)
                      : ceil_div(widest(), pool_.stride[axis_]);
  }

  Value size(Expression& at) const { return at.extent(size_); }
  Value count(Expression& at) const { return at.extent(count_); }
  Value begin(Expression& at, Value bin) const {
    return adaptive() ? bin * size(at) / count(at) : bin * pool_.stride[axis_] - padding();
  }
  Value end(Expression& at, Value bin) const {
    if (adaptive()) return ((bin + 1) * size(at) + count(at) - 1) / count(at);
    return min(begin(at, bin) + widest() * dilation(), size(at) + end_padding());
  }
  Value last_bin_over(Expression& at, Value x) const {
    return adaptive() ? ((x + 1) * count(at) - 1) / size(at) : (x + padding()) / pool_.stride[axis_];
  }
  Value counted(Expression& at, Value bin) const {
    const Value first = begin(at, bin);
    const auto taps_before = [&](Value limit) {
      return dilation() == 1 ? limit - first : (limit - first + (dilation() - 1)) / dilation();
    };
    if (pool_.counts_padding) return taps_before(end(at, bin));
    const Value inside = taps_before(min(end(at, bin), size(at)));
    return inside - taps_before(max(first, 0));
  }
  int64_t dilation() const { return pool_.dilation.empty() ? 1 : pool_.dilation[axis_]; }

 private:
  bool adaptive() const { return pool_.window.empty(); }
  int64_t padding() const { return pool_.padding[axis_]; }
  int64_t end_padding() const { return pool_.end_padding.empty() ? padding() : pool_.end_padding[axis_]; }

  const AveragePool& pool_;
  int axis_;
  int64_t size_;
  int64_t count_;
};

std::vector<Bins> bins_of(std::string_view name, const AveragePool& pool, const View& input,
                          const View& output) {
  require_pooled(name, pool.rank, input, output);
  std::vector<Bins> bins;
  for (int axis = 0; axis < pool.rank; ++axis) bins.emplace_back(pool, axis, input, output);
  return bins;
}

Value divisor(Expression& at, const AveragePool& pool, const std::vector<Bins>& bins,
              const std::vector<Value>& window) {
  if (pool.divisor) return at.argument(*pool.divisor, DType::I32);
  Value product = 1;
  for (size_t axis = 0; axis < bins.size(); ++axis) product = product * bins[axis].counted(at, window[axis]);
  return product;
}

}  // namespace

void max_pool(Stream& stream, const Dims& window, const Sliding& sliding, const View& out,
              const View& indices, const View& input) {
  const int rank = window.size();
  sliding.check("max_pool", rank);
  require_pooled("max_pool", rank, input, out);
  const int first = input.rank() - rank;
  const SlidingView windows(input, sliding, out.shape.from(first), window);
  const View positions =
      slide(View::positions(input.shape.from(first)), sliding, out.shape.from(first), window);
  const Dims ones = Dims::filled(rank, 1);

  const auto load = [&](Expression& at) {
    Value x = windows.read(at);
    // PyTorch takes the first of equal numbers but the last of NaNs. The lowest key wins.
    const Value position = at.read(positions);
    Value key = where(x == x, position, -1 - position);  // NOLINT(misc-redundant-expression)
    if (const std::optional<Value> inside = windows.inside(at)) {
      const Scalar lowest =
          is_float(x.type()) ? Scalar(-INFINITY) : Scalar(x.type() == DType::I64 ? INT64_MIN : INT32_MIN);
      x = where(*inside, x, at.constant(lowest, x.type()));
      key = where(*inside, key, at.extent(input.shape.from(first).product()));
    }
    at.yield(x);
    at.yield(key);
  };
  reduce(stream, {"max_pool",
                  append(out, window),
                  Dims::range(out.rank(), out.rank() + rank),
                  {Reducer::ArgMax},
                  load,
                  [&](Expression& at) {
                    const Value key = at.given(1, positions.dtype);
                    at.write(append(out, ones), at.given(0, input.dtype));
                    at.write(append(indices, ones), max(key, -1 - key));
                  }});
}

void max_pool_backward(Stream& stream, const Dims& window, const Sliding& sliding, const View& input_gradient,
                       const View& output_gradient, const View& indices) {
  constexpr std::string_view kName = "max_pool_backward";
  const int rank = window.size();
  sliding.check(kName, rank);
  require_pooled(kName, rank, input_gradient, output_gradient);
  require_shape(kName, "the indices", indices, output_gradient.shape);
  const int first = input_gradient.rank() - rank;
  Dims overlaps;
  for (int axis = 0; axis < rank; ++axis) {
    overlaps.push_back(ceil_div((window[axis] - 1) * sliding.dilation[axis] + 1, sliding.stride[axis]));
  }

  sum_over_taps(stream, kName, input_gradient, overlaps, [&](Expression& at) {
    std::vector<Value> candidate;
    std::optional<Value> exists;
    for (int axis = 0; axis < rank; ++axis) {
      const Value last = (at.coordinate(first + axis) + sliding.padding[axis]) / sliding.stride[axis];
      candidate.push_back(last - at.coordinate(first + rank + axis));
      exists = also(exists, within(candidate.back(), at.extent(indices.shape[first + axis])));
    }
    const Value position = at.read(append(View::positions(input_gradient.shape.from(first)), overlaps));
    const Value was_taken = read_at(at, indices, candidate, *exists).to(position.type()) == position;
    return where(was_taken, read_at(at, output_gradient, candidate, *exists), 0);
  });
}

void average_pool(Stream& stream, const AveragePool& pool, const View& out, const View& input) {
  if (out.numel() == 0) return;
  const std::vector<Bins> bins = bins_of("average_pool", pool, input, out);
  const int first = out.rank() - pool.rank;
  Dims taps;
  Dims dilation;
  for (const Bins& along : bins) {
    taps.push_back(along.widest());
    dilation.push_back(along.dilation());
  }

  const auto term = [&](Expression& at) {
    if (!pool.window.empty())
      return SlidingView(input, {pool.stride, pool.padding, dilation}, out.shape.from(first), taps).read(at);
    std::vector<Value> place;
    std::optional<Value> inside;
    for (int axis = 0; axis < pool.rank; ++axis) {
      const Value bin = at.coordinate(first + axis);
      place.push_back(bins[axis].begin(at, bin) + at.coordinate(out.rank() + axis));
      inside = also(inside, within(place.back(), min(bins[axis].end(at, bin), bins[axis].size(at))));
    }
    return read_at(at, input, place, *inside);
  };
  sum_over_taps(stream, "average_pool", out, taps, term, [&](Expression& at, Value sum) {
    std::vector<Value> window;
    for (int axis = 0; axis < pool.rank; ++axis) window.push_back(at.coordinate(first + axis));
    return sum / divisor(at, pool, bins, window);
  });
}

void average_pool_backward(Stream& stream, const AveragePool& pool, const View& input_gradient,
                           const View& output_gradient) {
  constexpr std::string_view kName = "average_pool_backward";
  if (output_gradient.numel() == 0 || input_gradient.numel() == 0) {
    fill(stream, input_gradient, 0);
    return;
  }
  const std::vector<Bins> bins = bins_of(kName, pool, input_gradient, output_gradient);
  const int first = input_gradient.rank() - pool.rank;
  Dims overlaps;
  for (const Bins& along : bins) {
    require<Unsupported>(along.dilation() == 1, "its windows are dilated");
    overlaps.push_back(along.overlap());
  }

  sum_over_taps(stream, kName, input_gradient, overlaps, [&](Expression& at) {
    std::vector<Value> window;
    std::optional<Value> covers;
    for (int axis = 0; axis < pool.rank; ++axis) {
      const Value x = at.coordinate(first + axis);
      const Value bin = bins[axis].last_bin_over(at, x) - at.coordinate(input_gradient.rank() + axis);
      covers = also(covers, within(bin, bins[axis].count(at)) & (x < bins[axis].end(at, bin)));
      window.push_back(bin);
    }
    return where(*covers, read_at(at, output_gradient, window, *covers) / divisor(at, pool, bins, window), 0);
  });
}

void norm_pool(Stream& stream, const Dims& window, const Sliding& sliding, double order, const View& out,
               const View& input) {
  require_pooled("norm_pool", window.size(), input, out);
  const SlidingView windows(input, sliding, out.shape.from(out.rank() - window.size()), window);
  sum_over_taps(
      stream, "norm_pool", out, window, [&](Expression& at) { return pow(abs(windows.read(at)), order); },
      [&](Expression& /*at*/, Value sum) { return pow(sum, 1 / order); });
}

void local_response_norm(Stream& stream, const ResponseNorm& norm, const View& out, const View& input) {
  constexpr std::string_view kName = "local_response_norm";
  require(norm.window > 0, "{}: expected a positive size, but got {}", kName, norm.window);
  const int last = input.rank() - 1;
  const View rows = input.transpose(norm.dim, last);
  const SlidingView windows(rows, {{1}, {(norm.window - 1) / 2}, {1}}, {rows.shape[last]}, {norm.window});
  const auto square = [&](Expression& at) {
    const Value x = windows.read(at);
    return x * x;
  };
  sum_over_taps(stream, kName, out.transpose(norm.dim, last), {norm.window}, square,
                [&](Expression& at, Value sum) {
                  const Value divisor = pow(norm.bias + norm.scale * sum, norm.power);
                  return at.read(append(rows, {1})) / divisor;
                });
}

}  // namespace pumice::ops
