#pragma once

#include <optional>

#include "graph/port.h"

namespace pumice::graph {

enum class Side : uint8_t { Before, After };

/// `host`, with `guest` run just before or after it on each element. A value that the first of the
/// two writes reaches the second without going through memory.
///
/// Gives nothing unless the two share memory, and do so only element for element. Their shapes may
/// differ by any reshape or permutation that the guest's views can follow.
std::optional<Port> splice(const Port& host, const Port& guest, Side side);

}  // namespace pumice::graph
