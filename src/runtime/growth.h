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
/// It needs the stream's lock.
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
  struct Span {
    int dim;
    int64_t capacity;
    /// The accesses that could go that far.
    std::vector<const graph::Access*> roomy;

    bool has_room_for(const graph::Access& access) const;
  };

  std::optional<Span> point_at_reserves(graph::Port& port);
  void point_at_flat_copy(graph::Access& read, const Lodging& lodging);
  bool counts_to_latest_length(const graph::Node& node) const;
  Outcome pad_map(graph::Port& port, const Span& span);
  static void pad_reduce(graph::Node& node, const Span& span);
  static void pad_attention(graph::Node& node, std::span<const std::optional<Span>> spans);

  Ledger& ledger_;
  Backlog& backlog_;
  /// Those of the lodger that was extended last.
  int64_t latest_length_ = 0;
  int64_t latest_capacity_ = 0;
};

}  // namespace pumice::runtime
