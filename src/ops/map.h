#pragma once

#include "graph/expression.h"
#include "runtime/sink.h"

/// The operations that every front end calls. Each checks its arguments, then queues nodes that write
/// the outputs which the caller supplies. Inputs may have any strides, and may overlap the outputs.
/// `name` is what errors and profiles call the operation.
namespace pumice::ops {

using graph::Expression;
using graph::Value;
using graph::View;
/// Operations cannot tell a live stream from a capture.
using Stream = runtime::Sink;

/// A new contiguous tensor.
View empty(Stream& stream, DType dtype, const Dims& shape);

/// Runs `body(Expression&)` for each element of `like`, in its order in memory.
template <class Body>
void for_each(Stream& stream, std::string_view name, const View& like, Body body) {
  Expression element(like.shape);
  body(element);
  graph::Port port = element.finish();
  if (like.rank() > 1) port.permute(like.memory_order());
  stream.enqueue(graph::make_node(name, graph::Map{}, std::move(port)));
}

/// Sets each element of `out` to `value_of(Expression&)`.
template <class ValueOf>
void map(Stream& stream, std::string_view name, const View& out, ValueOf value_of) {
  for_each(stream, name, out, [&](Expression& element) { element.write(out, value_of(element)); });
}

/// Broadcasts and converts.
void copy(Stream& stream, const View& out, const View& source);
void fill(Stream& stream, const View& out, Scalar value);
/// `start`, `start + step` and so on.
void arange(Stream& stream, const View& out, Scalar start, Scalar step);

/// Throws InvalidArgument unless `view`, which `name` calls `role`, has this shape.
void require_shape(std::string_view name, std::string_view role, const View& view, const Dims& shape);

}  // namespace pumice::ops
