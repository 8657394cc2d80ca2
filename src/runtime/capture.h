#pragma once

#include <utility>

#include "runtime/stream.h"

namespace pumice::runtime {

/// Keeps nodes instead of running them, to be compiled for `stream`. The storages that it allocates are only
/// names, and may not be queued on a stream. Needs one caller at a time.
class Capture final : public Sink {
 public:
  explicit Capture(Stream& stream) : Sink(stream.capabilities()), stream_(stream) {}

  graph::StorageRef allocate(int64_t bytes) override;
  void download(const graph::StorageRef& source, int64_t offset, std::span<std::byte> destination) override;
  size_t choose(const backend::Choice& choice) override { return stream_.choose(choice); }

  std::vector<graph::Node> take_nodes() { return std::exchange(nodes_, {}); }

 private:
  void accept(std::span<graph::Node> copies, graph::Node&& node) override;

  Stream& stream_;
  std::vector<graph::Node> nodes_;
};

}  // namespace pumice::runtime
