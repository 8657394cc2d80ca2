#pragma once

#include <array>
#include <bit>
#include <functional>

#include "graph/port.h"
#include "vulkan/device/traits.h"
#include "vulkan/kernels/common/kernel_writer.h"

namespace pumice::vulkan::attention {

/// One dispatch. Each workgroup holds some rows, which are queries or keys, and walks along the other kind,
/// its columns. For each tile it multiplies `held[i]` by `walked[i]` into scores, hands those to `weight`,
/// and adds what that yields, times `walked[i]`, to `results[i]`.
///
/// In each array the first is as wide as the keys, and the second as the values. So the first result sums the
/// scores' gradients, and the second the weights.
struct Pass {
  bool rows_are_keys = false;
  bool causal = false;
  /// How many products of a held and a walked operand `weight` is given.
  int scores = 0;
  /// (batch, row, k)
  std::array<const graph::Port*, 2> held{};
  /// (batch, column, k)
  std::array<const graph::Port*, 2> walked{};
  /// (batch, query, key). Yields a weight and its score's gradient, or a logit and a factor.
  const graph::Port* weight = nullptr;
  /// (batch, row, k), or null.
  std::array<const graph::Port*, 2> results{};
  /// (batch, query). With this, the weights are the softmax of the logits, times the factors.
  const graph::Port* log_sum_exp = nullptr;
  /// (batch, query, key), given the score's gradient. It has whole vectors of keys.
  const graph::Port* saved = nullptr;
  /// How many neighbouring batches of the other ports each of the results sums.
  int64_t repeats = 1;
  /// Those of the results' batches that it computes.
  int64_t first_batch = 0;
  int64_t batches = 0;

  int64_t rows() const { return held[0]->axis_size(1); }
  int64_t columns() const { return walked[0]->axis_size(1); }
  int64_t width(int operand) const { return walked[operand]->axis_size(2); }
  bool walks(int operand) const { return operand < scores || results[operand] != nullptr; }
  int64_t widest() const { return std::max(walks(0) ? width(0) : 0, walks(1) ? width(1) : 0); }
  /// The power of two that holds the widest, and is at least `least`.
  int64_t whole_width(int64_t least) const {
    return std::max(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(widest()))), least);
  }
};

/// An operand is held or walked to make scores. A walked one is summed, transposed, into a result.
enum class Role : uint8_t { Held, Walked, Summed };

/// Visits each operand that `pass` loads, with the name that the forms' GLSL has for it.
void for_each_operand(const Pass& pass,
                      const std::function<void(Role, const std::string&, const graph::Port&)>& visit);

/// What one workgroup takes of a pass.
struct GroupTile {
  int64_t threads;
  int64_t rows;
  /// At a time.
  int64_t columns;
  /// If its sums cover only a part of the results' width, several groups compute the same scores.
  int64_t feature_groups = 1;
  /// Whether it has registers for the next operands while it multiplies these.
  bool prefetches = true;
};

/// Writes what all forms share: the ports that are not operands, and pass.glsl. Returns the number of groups.
int64_t write_pass(KernelWriter& out, const Pass& pass, const GroupTile& tile, const Traits& device);

/// The form in which each thread sums a patch in its registers.
Dispatch write_patch_form(const Pass& pass, const Traits& device);

/// The form for matrix units, which rounds the weights to the type of the `operands`.
bool fits_matrix_form(const Pass& pass, DType operands, const Traits& device);
Dispatch write_matrix_form(const Pass& pass, DType operands, const Traits& device);

/// The form for VK_NV_cooperative_matrix2, which rounds them likewise.
bool fits_workgroup_form(const Pass& pass, DType operands, const Traits& device);
Dispatch write_workgroup_form(const Pass& pass, DType operands, const Traits& device);

}  // namespace pumice::vulkan::attention
