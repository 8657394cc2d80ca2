#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "backend/capabilities.h"
#include "graph/node.h"

namespace pumice::runtime {

/// The nodes that wait for a window, and the rule for where one ends. Nodes are numbered from 1 along the
/// stream. Needs one caller at a time.
class Backlog {
 public:
  explicit Backlog(const backend::Capabilities& device) : device_(device) {}

  /// The numbers of the last node that has left, and of the last that has come.
  uint64_t last_taken() const { return taken_; }
  uint64_t last_added() const { return taken_ + nodes_.size(); }

  bool is_full() const { return nodes_.size() >= kMostNodes; }
  /// If so, the window that `next` starts may be longer, as the device has this one to run meanwhile. Any
  /// other end starts them short again, so that each turn of a loop is cut alike.
  bool ends_before(const graph::Node& next);
  /// Whether the nodes alone keep so much memory alive that they should run before `bytes` more are taken.
  bool ends_before_upload(int64_t bytes);

  /// If `node` reads a storage that was never computed, this throws that storage's failure instead.
  void add(graph::Node&& node);
  /// Gives up the nodes as far as number `last`.
  std::vector<graph::Node> take_through(uint64_t last);

 private:
  /// With no heavy node in sight a window grows to this, so that an optimizer's step stays in one piece.
  static constexpr size_t kMostNodes = 4096;
  /// With less work than this it ends before any node: the time is all the host's, and a short window stays
  /// in its cache.
  static constexpr int64_t kTrivialWork = 1 << 20;
  static constexpr int64_t kMostAbandonedBytes = 64 << 20;

  /// Whether fusion would lose little or nothing by it.
  bool may_end_before(const graph::Node& next) const;
  /// Whether `node` is a Map of codes that are older than the nodes. A product may follow that can take it
  /// in.
  bool starts_unpacking(const graph::Node& node) const;
  bool ends_decoding_before(const graph::Node& next) const;
  /// Whether `next` goes on with a result that the nodes have begun. Its reader can join only all the pieces.
  bool adds_a_piece(const graph::Node& next) const;
  /// The memory of the storages that nothing but the nodes refers to.
  int64_t abandoned_bytes() const;

  const backend::Capabilities& device_;
  std::deque<graph::Node> nodes_;
  int64_t work_ = 0;
  int64_t enough_work_ = device_.window_work;
  int64_t next_enough_work_ = 0;
  int64_t uploaded_since_count_ = 0;
  uint64_t taken_ = 0;
  /// Whether only Maps have come since one that starts unpacking.
  bool is_unpacking_ = false;
  /// Whether the nodes hold attention for a few queries, and since then only work that memory bounds.
  bool is_decoding_ = false;
  /// Whether `ends_before` has ended this window, and whether it ended the last.
  bool is_cutting_ = false;
  bool follows_a_cut_ = false;
};

}  // namespace pumice::runtime
