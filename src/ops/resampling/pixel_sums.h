#pragma once

#include <functional>

#include "ops/map.h"

namespace pumice::ops {

/// The gradient of images (batch, channel, ...) from which pixels were taken at computed places.
class PixelSums {
 public:
  /// Starts from zero.
  PixelSums(Stream& stream, std::string_view name, const View& images);

  using Formula = std::function<Value(Expression&)>;
  /// Each element of `shape` adds a `term` to a `pixel`, in a fixed order. The last dimension is the
  /// channel's, and has size 1 for `pixel`. Pixels are numbered through all the images, and -1 names none.
  void add(const Dims& shape, const Formula& pixel, const Formula& term) const;
  /// Writes the images.
  void finish() const;

 private:
  Stream& stream_;
  std::string_view name_;
  /// These have the channel last.
  View images_;
  View totals_;
};

/// Images (batch, channel, ...) as (batch, ..., channel).
inline View channels_last(const View& images) {
  return images.permute(Dims{0} + Dims::range(2, images.rank()) + Dims{1});
}

}  // namespace pumice::ops
