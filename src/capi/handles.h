#pragma once

// What the API's handles point to. Each shares its stream, so that they may be destroyed in any order.

#include <deque>

#include "capi/status.h"
#include "runtime/program.h"

// NOLINTBEGIN(readability-identifier-naming)

struct pumice_device {
  std::shared_ptr<pumice::runtime::Stream> stream;
};

struct pumice_tensor {
  const pumice_graph* graph;
  pumice::graph::View view;
};

struct pumice_graph {
  std::shared_ptr<pumice::runtime::Stream> stream;
  std::deque<pumice_tensor> tensors;
  std::vector<pumice::graph::StorageRef> inputs;
  std::vector<pumice::graph::Node> nodes;

  const pumice_tensor* add(pumice::graph::View view) {
    return &tensors.emplace_back(pumice_tensor{this, std::move(view)});
  }
  const pumice::graph::View& view_of(const pumice_tensor* tensor) const {
    pumice::require(pumice::capi::given(tensor, "a tensor").graph == this, "a tensor is from another graph");
    return tensor->view;
  }
};

struct pumice_program {
  std::shared_ptr<pumice::runtime::Stream> stream;
  /// The inputs, and then the outputs.
  std::vector<pumice::graph::StorageRef> bound;
  size_t input_count;
  pumice::runtime::Program program;
};

// NOLINTEND(readability-identifier-naming)
