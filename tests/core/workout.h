#pragma once

#include <numeric>

#include "helpers.h"
#include "ops/map.h"
#include "runtime/stream.h"

namespace pumice::tests {

using runtime::Stream;
using Integers = std::vector<int32_t>;

inline Integers counting_from(int32_t first, int64_t count) {
  Integers values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline View upload(Stream& stream, const Integers& values) {
  View view = ops::empty(stream, DType::I32, {std::ssize(values)});
  stream.upload(std::as_bytes(std::span(values)), view.storage, 0);
  return view;
}

inline Integers download(Stream& stream, const View& view) {
  Integers values(view.numel());
  stream.download(view.storage, 0, std::as_writable_bytes(std::span(values)));
  return values;
}

/// Seeded updates of tensors of many sizes, done on a stream and on the host alike.
class Workout {
 public:
  Workout(Stream& stream, uint32_t seed, int tensors, int64_t longest)
      : stream_(stream), random_(seed), longest_(longest), pairs_(tensors) {
    for (Pair& pair : pairs_) renew(pair);
  }

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      Pair& target = pairs_[random_.below(std::ssize(pairs_))];
      const Pair& source = pairs_[random_.below(std::ssize(pairs_))];
      if (random_.one_in(12)) {
        check(target);
      } else if (random_.one_in(12)) {
        renew(target);
      } else if (random_.one_in(4)) {
        stream_.record_event();
      } else {
        mix(target, source);
      }
    }
    for (const Pair& pair : pairs_) check(pair);
  }

 private:
  struct Pair {
    View device;
    Integers host;
  };

  void check(const Pair& pair) { EXPECT_TRUE(download(stream_, pair.device) == pair.host); }

  void renew(Pair& pair) {
    pair.host = counting_from(random_.below(100), 4 * (1 + random_.below(longest_ / 4 >> random_.below(4))));
    pair.device = upload(stream_, pair.host);
  }

  /// In place or into a new tensor, as far as both reach.
  void mix(Pair& target, const Pair& source) {
    const int64_t count = std::min(target.device.numel(), source.device.numel());
    const bool in_place = random_.one_in(2);
    const View out = in_place ? target.device.slice(0, 0, count) : ops::empty(stream_, DType::I32, {count});
    ops::map(stream_, "mix", out, [&](Expression& at) {
      const Value first = at.read(target.device.slice(0, 0, count));
      return (first + 3 * at.read(source.device.slice(0, 0, count))) & 0xffff;
    });
    for (int64_t index = 0; index < count; ++index)
      target.host[index] = (target.host[index] + 3 * source.host[index]) & 0xffff;
    if (in_place) return;
    target.device = out;
    target.host.resize(count);
  }

  Stream& stream_;
  Random random_;
  int64_t longest_;
  std::vector<Pair> pairs_;
};

}  // namespace pumice::tests
