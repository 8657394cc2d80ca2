#pragma once

#include <optional>

#include "graph/port.h"

namespace pumice::graph {

// These relate a view to a dense one of the same storage, whose elements it picks or repeats.

/// Splits the dimensions of `port` wherever those of `dense` divide the memory that its `access` views.
void refine(Port& port, size_t access, const View& dense);

/// What `other`, which has the shape of `dense`, holds at the coordinates of each element of `part`. Nothing
/// if no strides can express that.
std::optional<View> corresponding(const View& part, const View& dense, const View& other);

/// `port` in the shape of `part`, on just the elements where its view `dense` meets that.
std::optional<Port> restrict_to(Port port, const View& dense, const View& part);

}  // namespace pumice::graph
