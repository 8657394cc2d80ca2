#pragma once

#include <optional>

#include "graph/port.h"

namespace pumice::graph {

enum class Side : uint8_t { Before, After };

/// `host`, with `guest` run just before or after it on each element. A value that the first of the
/// two writes reaches the second without going through memory.
///
/// Gives nothing unless the two share memory, and do so only element for element. Their shapes may
/// differ by a reshape or permutation, for which the host's dimensions are split as needed.
std::optional<Port> splice(const Port& host, const Port& guest, Side side);

/// Splices `guest` before `load`, or changes nothing and returns false. `revisit` is null, or a port
/// that the same thread runs later on the same element. It computes the guest's values again if that
/// is cheaper than reading them back.
bool splice_into_load(Port& load, Port* revisit, const Port& guest);

/// `guest` as the second pass of a reduction, if it reads what `finish` writes along each row of `load`. Then
/// `finish` is made to yield that. Otherwise nothing changes.
std::optional<Port> splice_as_revisit(const Port& load, Port& finish, const Port& guest);

/// One port that runs `first` and then `second`, which have the same shape, and yields what both do. The
/// numbers of the second's given values grow by `given`.
std::optional<Port> splice_in_turn(const Port& first, Port second, int given = 0);

}  // namespace pumice::graph
