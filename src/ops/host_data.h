#pragma once

#include <vector>

#include "ops/map.h"
#include "runtime/stream.h"

namespace pumice::ops {

/// For an operation that sends the device a table from the host, and so cannot be captured.
using LiveStream = runtime::Stream;

/// A new contiguous tensor. `T` is what holds `dtype`.
template <class T>
View uploaded(LiveStream& stream, DType dtype, const Dims& shape, const std::vector<T>& elements) {
  View view = empty(stream, dtype, shape);
  if (!elements.empty()) stream.upload(std::as_bytes(std::span(elements)), view.storage, 0);
  return view;
}

/// The elements of a contiguous tensor. Waits for the device.
template <class T>
std::vector<T> downloaded(Stream& stream, const View& view) {
  std::vector<T> elements(view.numel());
  if (!elements.empty())
    stream.download(view.storage, view.span().begin, std::as_writable_bytes(std::span(elements)));
  return elements;
}

}  // namespace pumice::ops
