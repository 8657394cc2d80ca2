#pragma once

#include "base/scalar.h"
#include "graph/port.h"

namespace pumice::graph {

/// Makes `dim` of `port` this long, with the same strides. The caller sees to it that the views stay within
/// their storages. None of those that roam may move along `dim`.
void lengthen(Port& port, int dim, int64_t size);

/// Likewise, but past its old length, which becomes an argument, it yields `blank`, and its faults and its
/// accesses that roam are off.
void pad(Port& port, int dim, int64_t size, Scalar blank = 0);

}  // namespace pumice::graph
