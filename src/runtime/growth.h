#pragma once

#include <optional>
#include <span>

#include "runtime/backlog.h"
#include "runtime/ledger.h"

namespace pumice::runtime {

/// Lets a tensor grow by concatenation, step after step, with no copy and no new plan.
///
/// Such a tensor keeps its strides and its storage, but that gets no memory. Its elements **lodge** in a
/// **reserve**, which has the growing dimension outermost, and room for more. What a reserve holds never
/// changes, so the shorter tensors stay right for as long as they live. Nodes that read a lodger are pointed
/// at the reserve, and take the length as an argument where they can. Any other use first copies it home.
///
/// All its state is in the buffers. It needs the stream's lock.
class Growth {
 public:
  Growth(Ledger& ledger, Backlog& backlog) : ledger_(ledger), backlog_(backlog) {}

  /// See Sink::extend.
  std::optional<graph::View> extend(const graph::View& result, const graph::View& start, int dim);

  enum class Outcome : uint8_t { Needed, Needless };
  /// Readies `node` for the backlog, and the `copies` that go before it. A copy of a lodger is needless: it
  /// lodges there too.
  Outcome redirect(graph::Node& node, std::span<const graph::Node> copies);

  /// Puts the elements of `storage` in its own memory, if they are not there.
  void bring_home(const graph::StorageRef& storage, bool writes);

 private:
  /// A dimension of a port along which it reads all of some lodgers.
  struct Span;

  /// Null if there is no room.
  graph::StorageRef allocate(int64_t bytes);
  std::optional<Span> point_at_reserves(graph::Port& port);
  Outcome pad_map(graph::Port& port, const Span& span);

  Ledger& ledger_;
  Backlog& backlog_;
};

}  // namespace pumice::runtime
