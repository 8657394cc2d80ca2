#include "cpu/adapter.h"

#include "base/host.h"
#include "base/platform.h"
#include "base/settings.h"
#include "cpu/queue.h"
#include "cpu/simd/instructions.h"
#include "cpu/simd/multiply.h"

namespace pumice::cpu {
namespace {

struct Block final : backend::Block {
  explicit Block(int64_t bytes) : pages(bytes) {
    size = bytes;
    mapped = pages.data();
    address = reinterpret_cast<intptr_t>(mapped);
    host_cached = true;
  }

  Pages pages;
};

class Device final : public backend::Device {
 public:
  Device(backend::Capabilities capabilities, const Processor& processor)
      : backend::Device(std::move(capabilities)), processor_(processor) {}

  std::unique_ptr<backend::Block> make_block(backend::Purpose /*purpose*/, int64_t bytes) const override {
    return std::make_unique<Block>(bytes);
  }
  std::unique_ptr<backend::Queue> make_queue(backend::Queue::Role role) const override {
    if (role == backend::Queue::Role::Transfer) return std::make_unique<Queue>(1, 0);
    // Packed weights are outside the budget, so a limit on that rules them out.
    return std::make_unique<Queue>(processor_.threads,
                                   settings().memory_limit ? 0 : capabilities().memory_bytes / 8);
  }
  std::unique_ptr<backend::Compiler> make_compiler() const override { return cpu::make_compiler(processor_); }

 private:
  Processor processor_;
};

}  // namespace

Adapter::Adapter(std::optional<int> threads) {
  const Host host = describe_host();
  driver = simd::choose_instructions(settings().instructions);
  vendor = host.vendor;
  processor_ = {threads.value_or(host.cores), host.cache_bytes};
  capabilities_ = {
      .name = host.processor.empty() ? "CPU" : "CPU (" + host.processor + ")",
      .kind = backend::Kind::Cpu,
      .compute_units = processor_.threads,
      .memory_bytes = host.memory_bytes,
      .free_memory_bytes = host.memory_bytes,
      // The width of the addresses that frameworks are given.
      .max_allocation_bytes = std::min(host.memory_bytes, int64_t{1} << 39),
      .unified_memory = true,
      .most_scratch_bytes = 256 << 20,
      .float64 = true,
      .writes_narrow_elements_whole = true,
      .attention = true,
      .serial_families = true,
      // With a row in each of 16 lanes, that about fills the second-level cache.
      .fourier_bytes = 64 << 10,
      .cached_convolutions =
          backend::CachedConvolutions{.tile_point_cost = 12,
                                      .filter_point_cost = 20,
                                      .has_faster_bfloat16 = simd::has_chosen_matrix_units()},
      .prefers_padded_copies = true,
      .index_bits = 31,
      .runs_in_order = true,
      .survives_fork = true,
      .window_work = int64_t{1} << 29,
      .most_uses_to_narrow = 64,
      .most_uses_to_widen = 256,
  };
}

std::unique_ptr<backend::Device> Adapter::open() const {
  return std::make_unique<Device>(capabilities_, processor_);
}

double measure_multiply_add_peak(int threads) {
  using Clock = std::chrono::steady_clock;
  Workers workers(threads);
  double best = 0;
  // The best of many short tries, because other programs may take some of a core.
  for (const auto end = Clock::now() + std::chrono::milliseconds(200); Clock::now() < end;) {
    std::atomic<int64_t> operations = 0;
    const auto start = Clock::now();
    workers.share(threads * 200, INT64_MAX, [&](Share& share) {
      while (share.next()) operations += simd::exercise_multiply_adds(5000);
    });
    best = std::max(
        best, static_cast<double>(operations) / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

}  // namespace pumice::cpu
