#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "backend/executable.h"
#include "base/digest.h"
#include "base/platform.h"
#include "cpu/launch.h"

namespace pumice::cpu {

/// Copies of one storage's weights in the orders that kernels read them, until the storage is next written.
///
/// A form is kept only once it has been asked for twice, so training, which changes its weights at each step,
/// keeps none. Only the thread that leads the queue uses this.
class PackedForms final : public backend::Memo {
 public:
  /// All that are alive, over all storages, hold no more than `most_bytes`.
  explicit PackedForms(int64_t most_bytes) : most_bytes_(most_bytes) {}
  ~PackedForms() override;

  /// The weights at `address` in the form that `layout` names, which `pack` writes if it is new. Null if the
  /// form is not kept.
  const std::byte* find(const Digest& layout, int64_t address, int64_t bytes,
                        const std::function<void(std::byte*)>& pack);

 private:
  struct Form {
    Digest layout;
    int64_t address;
    std::optional<Pages> memory;
  };

  int64_t most_bytes_;
  std::vector<Form> forms_;
};

/// Names what packing makes of `read`, given whatever else decides that.
Digest layout_of(const graph::Access& read, const Dims& axis_ranks, const Dims& choices);

}  // namespace pumice::cpu
