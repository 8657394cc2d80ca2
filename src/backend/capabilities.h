#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pumice::backend {

/// GPUs come first, in order of preference. Software is a driver that imitates one.
enum class Kind : uint8_t { Discrete, Integrated, Other, Software, Cpu };

/// The least that a convolution needs for Winograd's method to pay.
struct WinogradThreshold {
  /// Of both the input and the output.
  int64_t channels;
  /// Of the output, over the whole batch.
  int64_t pixels;
};

/// All that the layers above know of a device. Work is counted as `graph::Node::work` counts it.
struct Capabilities {
  std::string name;
  Kind kind = Kind::Other;
  int64_t compute_units = 1;

  /// The device's own heap: a card's memory, or what is set aside for an integrated GPU.
  int64_t memory_bytes = 0;
  /// What this process may use of that, and of the host's heap if there is one besides.
  int64_t free_memory_bytes = 0;
  int64_t free_host_bytes = 0;
  int64_t max_allocation_bytes = 0;
  /// Kernels run as well from the host's memory, so copies need no staging.
  bool unified_memory = false;
  /// The storages that a node's kernels make for themselves hold no more than this. Only the heavy
  /// families and Reduce may make any.
  int64_t most_scratch_bytes = 0;

  bool float64 = false;
  /// Whether an element of one or two bytes is written in one step, rather than as part of a word.
  bool writes_narrow_elements_whole = false;
  /// Whether there is a kernel for the Attention family.
  bool attention = false;
  /// With none, only tuning chooses Winograd's method.
  std::optional<WinogradThreshold> winograd;
  /// The bits with which all families but Map and Reduce count along an axis. At most 62.
  int index_bits = 62;

  /// Each command of a queue ends before the next begins. So the runtime tracks no hazards, asks for no
  /// barriers, reuses freed memory at once, and does not reorder steps into stages.
  bool runs_in_order = false;
  /// A window ends before a heavy node once it holds this much work, or this many nodes: enough to hide the
  /// cost of a submit, and little enough that the device starts early.
  int64_t window_work = int64_t{4} << 30;
  int64_t window_nodes = 256;
  /// The queue submits by itself rather than let a batch grow past this.
  int64_t most_work_in_a_submit = INT64_MAX;
};

/// What tensors may take of a heap's free bytes. The rest is for the driver, staging and the desktop.
constexpr int64_t with_headroom(int64_t free_bytes) { return free_bytes - free_bytes / 16; }

constexpr bool is_gpu(Kind kind) { return kind < Kind::Software; }

constexpr std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"discrete", "integrated", "other", "software", "cpu"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace pumice::backend
