#include "runtime/capture.h"

#include "base/error.h"

namespace pumice::runtime {

graph::StorageRef Capture::allocate(int64_t bytes) {
  require_one_tensor_fits(capabilities(), stream_.budget(), bytes);
  return std::make_shared<graph::Storage>(bytes);
}

void Capture::download(const graph::StorageRef& /*source*/, int64_t /*offset*/,
                       std::span<std::byte> /*destination*/) {
  throw Unsupported("it needs the host while it runs");
}

void Capture::accept(std::span<graph::Node> copies, graph::Node&& node) {
  std::ranges::move(copies, std::back_inserter(nodes_));
  nodes_.push_back(std::move(node));
}

}  // namespace pumice::runtime
