#pragma once

#include "graph/port.h"

namespace pumice::graph {

/// Makes `dim` of `port` this long, with the same strides. The caller sees to it that the views stay within
/// their storages. None of those that roam may move along `dim`.
void lengthen(Port& port, int dim, int64_t size);

/// Turns off the faults of `port`, and its accesses that roam, from place `length` along `dim`. That is an
/// argument, and so no part of a window's key.
void silence_from(Port& port, int dim, int64_t length);

}  // namespace pumice::graph
