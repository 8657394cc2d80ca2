#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pumice::backend {

/// In order of preference. Software is a driver that imitates a GPU.
enum class Kind : uint8_t { Discrete, Integrated, Other, Cpu, Software };

/// How a device takes Winograd's method as Maps around a product.
struct MappedWinograd {
  /// The multiply-adds of a product that take as long as moving a float, and as starting a kernel.
  int64_t element_cost = 0;
  int64_t kernel_cost = 0;
  /// The most of an image, or of an output, that is transformed at once.
  int64_t piece_elements = 1 << 20;
  /// The side of the largest tile that is taken without tuning.
  int largest_tile = 0;
};

/// A device with these keeps a convolution's padded blocks and transforms in its caches. Its
/// DirectConvolution takes Winograd's tiles of 2 and 4, and it has FilterGradient for those and for depthwise
/// filters. Both sum in float32 alone, and only depthwise filters may have a stride.
struct CachedConvolutions {
  /// The multiply-adds that take as long as making one of Winograd's points, of a tile and of a filter.
  int64_t tile_point_cost;
  int64_t filter_point_cost;
  /// Whether a product in bfloat16 beats them all, as on matrix units.
  bool has_faster_bfloat16 = false;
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
  /// The storages that a node's kernels make for themselves hold no more than this.
  int64_t most_scratch_bytes = 0;

  bool float64 = false;
  /// Whether products are much faster in float16 than in bfloat16.
  bool favours_float16 = false;
  /// Whether an element of one or two bytes is written in one step, rather than as part of a word.
  bool writes_narrow_elements_whole = false;
  /// Whether there are kernels for Attention and AttentionGradients.
  bool attention = false;
  /// Whether there are kernels for Sort, Tally and PackedProduct, which give one thread a long run of work.
  bool serial_families = false;
  /// The most that the points of one row of a Fourier node may take.
  int64_t fourier_bytes = 8 << 10;
  std::optional<CachedConvolutions> cached_convolutions;
  /// For a device without those.
  MappedWinograd mapped_winograd;
  /// Whether a product reads a padded copy of an image faster than it reads the image through a guard.
  bool prefers_padded_copies = false;
  /// The bits with which all families but Map and Reduce count along an axis. At most 62.
  int index_bits = 62;

  /// Each command of a queue ends before the next begins. So the runtime tracks no hazards, asks for no
  /// barriers, reuses freed memory at once, and does not reorder steps into stages.
  bool runs_in_order = false;
  /// Whether a forked child can go on using it, once its queues have resumed.
  bool survives_fork = false;
  /// A window ends before a heavy node once it holds this much work, or this many nodes: enough to hide the
  /// cost of a submit, and little enough that the device starts early.
  int64_t window_work = int64_t{4} << 30;
  int64_t window_nodes = 256;
  /// While nothing else ends them, each window holds twice the work of the last, up to this.
  int64_t most_window_work = 0;
  /// The queue submits by itself rather than let a batch grow past this.
  int64_t most_work_in_a_submit = INT64_MAX;

  /// A product converts an operand as it loads it, to a narrower type or a wider one, if each element takes
  /// part in no more multiply-adds than this.
  int64_t most_uses_to_narrow = 0;
  int64_t most_uses_to_widen = 0;
};

/// What tensors may take of a heap's free bytes. The rest is for the driver, staging and the desktop.
constexpr int64_t with_headroom(int64_t free_bytes) { return free_bytes - free_bytes / 16; }

constexpr bool is_gpu(Kind kind) { return kind < Kind::Cpu; }

constexpr std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"discrete", "integrated", "other", "cpu", "software"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace pumice::backend
