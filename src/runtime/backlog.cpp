#include "runtime/backlog.h"

#include <unordered_map>
#include <utility>

#include "base/counters.h"
#include "graph/unpacks.h"
#include "runtime/buffer.h"

namespace pumice::runtime {

bool Backlog::ends_before(const graph::Node& next) {
  const bool has_enough = work_ >= enough_work_ || std::ssize(nodes_) >= device_.window_nodes;
  const bool ends = is_decoding_ ? ends_decoding_before(next) : has_enough && may_end_before(next);
  is_cutting_ = ends || is_full();
  if (is_cutting_) next_enough_work_ = std::min(2 * enough_work_, device_.most_window_work);
  return is_cutting_;
}

/// A token is cut once, so that the device runs its first layers while the host queues the rest. The heavier
/// they are, the fewer that takes. A cut anywhere but before attention would part kernels that share a
/// dispatch.
bool Backlog::ends_decoding_before(const graph::Node& next) const {
  constexpr int64_t kHeavyWork = int64_t{1} << 32;
  const int64_t usual_windows = follows_a_cut_ ? 12 : work_ >= kHeavyWork ? 1 : 3;
  return next.is<graph::SplitAttention>() && std::ssize(nodes_) >= usual_windows * device_.window_nodes;
}

void Backlog::add(graph::Node&& node) {
  node.for_each_access([](const graph::Access& access) {
    const Buffer& buffer = Buffer::of(access.view.storage);
    if (buffer.failure && !access.writes) std::rethrow_exception(buffer.failure);
  });
  is_unpacking_ = node.is<graph::Map>() && (is_unpacking_ || starts_unpacking(node));
  node.for_each_access([&](const graph::Access& access) {
    Buffer& buffer = Buffer::of(access.view.storage);
    buffer.ever_queued = true;
    if (!access.writes) return;
    buffer.last_writer = last_added() + 1;
    if (buffer.failure && !access.roams && access.view.numel() * size_of(access.view.dtype) == buffer.bytes) {
      buffer.failure = nullptr;
    }
  });
  const int64_t work = node.work();
  work_ += work;
  is_decoding_ = node.is<graph::SplitAttention>() || (is_decoding_ && node.multiply_adds() < work);
  nodes_.push_back(std::move(node));
  ++counters().nodes;
}

std::vector<graph::Node> Backlog::take_through(uint64_t last) {
  const auto end = nodes_.begin() + static_cast<ptrdiff_t>(last - taken_);
  std::vector<graph::Node> taken(std::make_move_iterator(nodes_.begin()), std::make_move_iterator(end));
  nodes_.erase(nodes_.begin(), end);
  taken_ = last;
  enough_work_ = std::max(std::exchange(next_enough_work_, 0), device_.window_work);
  uploaded_since_count_ = 0;
  follows_a_cut_ = std::exchange(is_cutting_, false);
  is_decoding_ = false;
  if (nodes_.empty()) {
    work_ = 0;
    is_unpacking_ = false;
  } else {
    for (const graph::Node& node : taken) work_ -= node.work();
  }
  return taken;
}

bool Backlog::ends_before_upload(int64_t bytes) {
  // Counting visits every node, so it waits until the copies have taken longer than that.
  uploaded_since_count_ += bytes;
  if (uploaded_since_count_ < kMostAbandonedBytes / 4) return false;
  uploaded_since_count_ = 0;
  return abandoned_bytes() >= kMostAbandonedBytes;
}

bool Backlog::may_end_before(const graph::Node& next) const {
  return !is_unpacking_ && (next.is_heavy() || work_ < kTrivialWork || starts_unpacking(next)) &&
         !adds_a_piece(next);
}

bool Backlog::starts_unpacking(const graph::Node& node) const {
  return node.is<graph::Map>() && std::ranges::any_of(node.store().accesses, [&](const graph::Access& read) {
           return graph::reads_codes(read) && Buffer::of(read.view.storage).last_writer <= taken_;
         });
}

bool Backlog::adds_a_piece(const graph::Node& next) const {
  return std::ranges::any_of(next.store().accesses, [&](const graph::Access& write) {
    if (!write.writes || write.roams) return false;
    const Buffer& buffer = Buffer::of(write.view.storage);
    return buffer.last_writer > taken_ && write.range.size() == buffer.bytes && !write.view.is_dense();
  });
}

int64_t Backlog::abandoned_bytes() const {
  std::unordered_map<const Buffer*, long> references;
  int64_t bytes = 0;
  for (const graph::Node& node : nodes_) {
    node.for_each_access([&](const graph::Access& access) {
      const Buffer& buffer = Buffer::of(access.view.storage);
      if (buffer.memory && ++references[&buffer] == access.view.storage.use_count()) bytes += buffer.bytes;
    });
  }
  return bytes;
}

}  // namespace pumice::runtime
