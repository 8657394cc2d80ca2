#pragma once

#include <algorithm>

#include "backend/allocator.h"

namespace pumice::runtime {

/// What some storages take on the device, counting each once.
class Footprint {
 public:
  static int64_t of(const backend::Kernel& kernel) {
    Footprint footprint;
    footprint.add(kernel);
    return footprint.bytes();
  }

  void add(const graph::Node& node) {
    node.for_each_access([&](const graph::Access& access) { add(access.view.storage); });
  }
  void add(const backend::Kernel& kernel) {
    for (const backend::Use& use : kernel.uses) add(use.storage);
  }
  int64_t bytes() const { return bytes_; }

 private:
  void add(const graph::StorageRef& storage) {
    if (std::ranges::find(counted_, storage.get()) != counted_.end()) return;
    counted_.push_back(storage.get());
    bytes_ += backend::Allocator::footprint(storage->bytes);
  }

  std::vector<const graph::Storage*> counted_;
  int64_t bytes_ = 0;
};

}  // namespace pumice::runtime
