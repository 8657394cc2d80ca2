#include "vulkan/trials.h"

#include <cstring>
#include <random>

#include "base/check.h"
#include "base/log.h"
#include "graph/expression.h"
#include "vulkan/device/executable.h"
#include "vulkan/device/queue.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/link.h"

namespace pumice::vulkan {
namespace {

using graph::View;

struct Trial {
  Instructions instructions;
  std::string_view name;
  DType operands;
  std::string_view tile;
  void (*withdraw)(Traits&);
};

// clang-format off
constexpr Trial kTrials[] = {
  {Instructions::Float16Pairs,      "float16 dot products", DType::F16,  "gpu-64x64",    [](Traits& device) { device.float16_pairs = false; }},
  {Instructions::Float16Matrices,   "float16 matrices",     DType::F16,  "matrix-64x64", [](Traits& device) { device.float16_matrix.reset(); }},
  {Instructions::Bfloat16Matrices,  "bfloat16 matrices",    DType::BF16, "matrix-64x64", [](Traits& device) { device.bfloat16_matrix.reset(); }},
  {Instructions::Int8Matrices,      "int8 matrices",        DType::I8,   "matrix-64x64", [](Traits& device) { device.int8_matrix.reset(); }},
  {Instructions::Float16Workgroups, "float16 workgroup matrices",  DType::F16,  "group-128x128", [](Traits& device) { device.float16_workgroups = false; }},
  {Instructions::Bfloat16Workgroups, "bfloat16 workgroup matrices", DType::BF16, "group-128x128", [](Traits& device) { device.bfloat16_workgroups = false; }},
};
// clang-format on

constexpr std::string_view kPlainTile = "gpu-32x32";
// More than a tile, and ragged, but too short for K to be split.
constexpr int64_t kSide = 136;
constexpr int64_t kLength = 72;
/// Room for either operand, or for the sums.
constexpr int64_t kPlaceBytes = 4 * kSide * kSide;

/// Multiplies short numbers, whose sums are exact in any order, on a queue and in memory of its own.
class Bench final : backend::Bindings {
 public:
  Bench(const Device& device, ShaderCompiler& shaders, DType operands)
      : device_(device),
        shaders_(shaders),
        operands_(operands),
        memory_(device.make_block(backend::Purpose::Flags, 4 * kPlaceBytes)),
        queue_(device, backend::Queue::Role::Compute) {
    // The device's own words follow the three tensors.
    fault_flag = memory_->address + 3 * kPlaceBytes;
    arguments = {fault_flag + 8, memory_->mapped + 3 * kPlaceBytes + 8};
  }

  /// The bytes of the sums. An operand that starts one element on is read an element at a time.
  std::vector<std::byte> multiply(const Traits& traits, std::string_view tile, int64_t start) {
    std::minstd_rand numbers;  // NOLINT(bugprone-random-generator-seed, cert-msc32-c, cert-msc51-cpp)
    const graph::Port a = operand({kSide, kLength}, 0, start, numbers);
    const graph::Port b = operand({kLength, kSide}, 1, start, numbers);
    const View sums = View::contiguous(places_[2], arithmetic_type(operands_), {kSide, kSide});
    graph::Expression store(sums.shape, {0, 1, 1});
    store.write(sums, store.given(0, sums.dtype));

    const std::span results(memory_->mapped + 2 * kPlaceBytes, kPlaceBytes);
    std::ranges::fill(results, std::byte{0xff});
    const backend::Tuning pinned{.pinned_product = std::string(tile)};
    run(lower(graph::Matmul{}, {a, b, store.finish()}, {traits, pinned}).front());
    return {results.begin(), results.end()};
  }

 private:
  graph::Port operand(const Dims& shape, int place, int64_t start, std::minstd_rand& numbers) {
    View view = View::contiguous(places_[place], operands_, shape);
    view.offset = start;
    const int64_t bytes = size_of(operands_);
    for (int64_t element = start; element < start + view.numel(); ++element) {
      // As floats, these are halves from 2 to 7, of either sign.
      const uint64_t mask = operands_ == DType::F16 ? 0x8700 : operands_ == DType::BF16 ? 0x80e0 : 0xff;
      const uint64_t bits = (numbers() & mask) | 0x4000;
      std::memcpy(memory_->mapped + place * kPlaceBytes + element * bytes, &bits, bytes);
    }
    if (place == 1) view = view.transpose(0, 1);
    graph::Expression load(view.shape, {0, 1, 1});
    load.yield(load.read(view));
    return load.finish();
  }

  void run(const Dispatch& dispatch) {
    uses_ = dispatch.uses;
    auto [source, launch] = link(std::array{&dispatch}, device_.traits());
    const auto pipeline = shaders_.promise({"trial", std::move(source), dispatch.full_subgroups});
    pipeline->chore.run();
    const Executable executable(device_, {{&dispatch}, "trial"}, pipeline, std::move(launch));
    queue_.run(executable, *this, 0);
    queue_.wait(queue_.submit());
  }

  int64_t address(size_t use) const override {
    const int64_t place = std::ranges::find(places_, uses_[use].storage) - places_.begin();
    return memory_->address + place * kPlaceBytes + uses_[use].range.begin;
  }
  std::shared_ptr<backend::Memo>* memo(size_t /*use*/) const override { return nullptr; }

  static graph::StorageRef place() { return std::make_shared<graph::Storage>(kPlaceBytes); }

  const Device& device_;
  ShaderCompiler& shaders_;
  DType operands_;
  std::array<graph::StorageRef, 3> places_{place(), place(), place()};
  std::vector<backend::Use> uses_;
  std::unique_ptr<backend::Block> memory_;
  Queue queue_;
};

}  // namespace

bool Trials::passes(Instructions instructions) {
  if (instructions == Instructions::Plain || std::ranges::count(passed_, instructions) > 0) return true;
  const Trial& trial = *std::ranges::find(kTrials, instructions, &Trial::instructions);
  Traits plain = trusted_;
  plain.float16_pairs = false;

  Bench bench(device_, shaders_, trial.operands);
  const std::vector<std::byte> expected = bench.multiply(plain, kPlainTile, 0);
  std::string_view fault = "gave other results than the plain kernel";
  try {
    const auto agrees = [&](int64_t start) {
      return bench.multiply(trusted_, trial.tile, start) == expected;
    };
    if (agrees(0) && agrees(1)) {
      passed_.push_back(instructions);
      return true;
    }
  } catch (const DeviceError&) {
    fault = "did not compile or did not run";
  }
  notify("on {}, {} {}, so slower kernels are used instead. A newer driver may mend that", trusted_.name,
         trial.name, fault);
  trial.withdraw(trusted_);
  return false;
}

}  // namespace pumice::vulkan
