#pragma once

#include <span>
#include <vector>

#include "backend/capabilities.h"
#include "backend/tuning.h"
#include "graph/node.h"

namespace pumice::runtime {

/// Where operations send their nodes: a Stream, which runs them, or a Capture, which keeps them.
class Sink {
 public:
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  const backend::Capabilities& capabilities() const { return capabilities_; }

  /// A storage that has no memory yet. Throws OutOfMemory now if it could not get any later.
  virtual graph::StorageRef allocate(int64_t bytes) = 0;

  /// Queues `node`, whose storages must be this sink's. Throws Unsupported if the device cannot run it, and
  /// OutOfMemory if they cannot all be on the device at once. If it throws, the node was not queued.
  void enqueue(graph::Node node);

  /// For a new `result` that is to begin with `start` along `dim`. If this gives a view, it has seen to that
  /// part, and the caller must write the rest there instead of in `result`. See Growth.
  virtual std::optional<graph::View> extend(const graph::View& /*result*/, const graph::View& /*start*/,
                                            int /*dim*/) {
    return std::nullopt;
  }

  /// Runs the queue as far as `source` needs, and waits. Throws Unsupported if nothing can run yet.
  virtual void download(const graph::StorageRef& source, int64_t offset,
                        std::span<std::byte> destination) = 0;

  /// Tuning::choose, for an operation that can be built from nodes in more than one way.
  virtual size_t choose(const backend::Choice& choice) = 0;

 protected:
  explicit Sink(backend::Capabilities capabilities) : capabilities_(std::move(capabilities)) {}

 private:
  /// Takes a node that has been vetted, after the transfers that it needs first.
  virtual void accept(std::span<graph::Node> copies, graph::Node&& node) = 0;

  backend::Capabilities capabilities_;
};

}  // namespace pumice::runtime
