#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/stream.h"

namespace pumice::runtime {

/// Runs what `work` queues, and gives the source of each kernel that the views which it returns depend on.
std::vector<std::string> list_kernels(Stream& stream, const std::function<std::vector<graph::View>()>& work);

}  // namespace pumice::runtime
