#include "runtime/sink.h"

#include "runtime/vetting.h"

namespace pumice::runtime {

void Sink::enqueue(graph::Node node) {
  check_limits(node, capabilities_);
  if (has_nothing_to_do(node)) return;
  std::vector<graph::Node> copies =
      separate_reads_from_writes(node, [&](int64_t bytes) { return allocate(bytes); });
  accept(copies, std::move(node));
}

}  // namespace pumice::runtime
