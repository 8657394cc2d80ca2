#pragma once

#include <functional>
#include <vector>

#include "backend/capabilities.h"
#include "graph/node.h"

namespace pumice::runtime {

// What a node goes through before it is queued, so that nothing about it can fail later.

/// Throws Unsupported if the device cannot run `node`, and InvalidArgument if a view leaves its storage.
void check_limits(const graph::Node& node, const backend::Capabilities& device);

bool has_nothing_to_do(const graph::Node& node);

/// Points each read that the node's own writes could disturb at a copy, and returns the transfers that
/// make those copies. So every operation acts as if it read all of its inputs first.
std::vector<graph::Node> separate_reads_from_writes(
    graph::Node& node, const std::function<graph::StorageRef(int64_t)>& allocate);

}  // namespace pumice::runtime
