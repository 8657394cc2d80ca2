#pragma once

#include "graph/node.h"
#include "vulkan/device/traits.h"

namespace pumice::vulkan {

/// The float32 multiply-adds that take a GPU as long as `node`, counting what its dtypes and functions cost.
int64_t estimate_work(const graph::Node& node, const Traits& device);

}  // namespace pumice::vulkan
