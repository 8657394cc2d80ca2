#include "vulkan/trials.h"

#include <cstring>
#include <random>

#include "base/check.h"
#include "base/log.h"
#include "graph/expression.h"
#include "graph/node.h"
#include "vulkan/trial_bench.h"

namespace pumice::vulkan {
namespace {

using graph::Expression;
using graph::Port;
using graph::View;

struct Trial {
  Instructions instructions;
  std::string_view name;
  DType operands;
  std::string_view tile;
  void (*withdraw)(Traits&);

  /// These have no imitation, so each of their paths is exercised.
  bool has_workgroups() const { return instructions >= Instructions::Float16Workgroups; }
};

// clang-format off
constexpr Trial kTrials[] = {
  {Instructions::Float16Pairs,       "float16 dot products",        DType::F16,  "gpu-64x64",     [](Traits& device) { device.float16_pairs = false; }},
  {Instructions::Float16Matrices,    "float16 matrices",            DType::F16,  "matrix-64x64",  [](Traits& device) { device.float16_matrix.reset(); }},
  {Instructions::Bfloat16Matrices,   "bfloat16 matrices",           DType::BF16, "matrix-64x64",  [](Traits& device) { device.bfloat16_matrix.reset(); }},
  {Instructions::Int8Matrices,       "int8 matrices",               DType::I8,   "matrix-64x64",  [](Traits& device) { device.int8_matrix.reset(); }},
  {Instructions::Float16Workgroups,  "float16 workgroup matrices",  DType::F16,  "group-128x128", [](Traits& device) { device.float16_workgroups = device.imitates_workgroups = false; }},
  {Instructions::Bfloat16Workgroups, "bfloat16 workgroup matrices", DType::BF16, "group-128x128", [](Traits& device) { device.bfloat16_workgroups = false; }},
};
// clang-format on

constexpr std::string_view kPlainTile = "gpu-32x32";
constexpr std::string_view kWidestTile = "group-128x256";
// More than a tile, and ragged, but too short for K to be split.
constexpr int64_t kSide = 136;
constexpr int64_t kLength = 72;
constexpr int64_t kWholeSide = 256;
constexpr int64_t kWholeLength = 64;

/// Operations on operands of -1, 0 and 1. Every step of them is exact, so all kernels must agree.
class Exercise {
 public:
  /// Operands that `start` one element on are read an element at a time.
  // NOLINTNEXTLINE(bugprone-random-generator-seed): each exercise needs the same operands.
  Exercise(const Device& device, ShaderCompiler& shaders, DType operands, int64_t start)
      : bench_(device, shaders), operands_(operands), start_(start) {}

  void multiply(const Target& target) {
    const Port a = operand({kSide, kLength});
    const Port b = transposed(operand({kLength, kSide}));
    bench_.run(lower(graph::Matmul{}, {a, b, result({kSide, kSide})}, target));
  }

  /// Whole tiles, of operands that lie the other way.
  void multiply_turned(const Target& target) {
    const Port a = transposed(operand({kWholeLength, kWholeSide}));
    const Port b = operand({kWholeSide, kWholeLength});
    bench_.run(lower(graph::Matmul{}, {a, b, result({kWholeSide, kWholeSide})}, target));
  }

  void attend(int64_t width, const Target& target) {
    const Dims head{kSide, width};
    const Port query = operand(head);
    const Port key = operand(head);
    const Port value = operand(head);

    // So steep that the largest scores share all the weight.
    Expression steep({kSide, kSide}, {0, 1, 1});
    steep.yield(steep.given(0, DType::F32) * 256.0);
    steep.yield(steep.constant(1, DType::F32));
    bench_.run(lower(graph::Attention{true},
                     {query, key, value, steep.finish(), result({kSide}), result(head)}, target));

    Expression plain({kSide, kSide}, {0, 1, 1});
    for (const int score : {0, 1}) plain.yield(plain.given(score, DType::F32));
    const Port upstream = operand(head);
    const std::array gradients{result(head), result(head), result(head)};
    bench_.run(lower(graph::AttentionGradients{true},
                     {query, key, upstream, value, plain.finish(), gradients[0], gradients[1], gradients[2]},
                     target));
  }

  /// The bits of all the results, with zeros of one sign.
  std::vector<uint32_t> results() {
    std::vector<uint32_t> words;
    for (const graph::StorageRef& storage : results_) {
      const std::span bytes = bench_.bytes_of(storage);
      words.resize(words.size() + bytes.size() / 4);
      std::ranges::copy(bytes, std::as_writable_bytes(std::span(words)).last(bytes.size()).begin());
    }
    std::ranges::replace(words, 0x8000'0000U, 0U);
    return words;
  }

 private:
  static View tensor(DType type, const Dims& shape, int64_t start) {
    View view = View::contiguous(std::make_shared<graph::Storage>((start + shape.product()) * size_of(type)),
                                 type, shape);
    view.offset = start;
    return view;
  }

  Port operand(const Dims& shape) {
    const View view = tensor(operands_, shape, start_);
    const uint16_t one = operands_ == DType::F16 ? 0x3c00 : operands_ == DType::BF16 ? 0x3f80 : 1;
    const std::array<uint16_t, 3> choices{0, one,
                                          static_cast<uint16_t>(is_float(operands_) ? one | 0x8000 : 0xff)};
    const std::span bytes = bench_.bytes_of(view.storage).subspan(start_ * size_of(operands_));
    for (size_t place = 0; place < bytes.size(); place += size_of(operands_))
      std::memcpy(&bytes[place], &choices[numbers_() % 3], size_of(operands_));
    Expression load(shape, {0, 1, 1});
    load.yield(load.read(view));
    return load.finish();
  }

  Port result(const Dims& shape) {
    const View view = tensor(arithmetic_type(operands_), shape, 0);
    results_.push_back(view.storage);
    Expression store(shape, Dims{0} + Dims::filled(shape.size(), 1));
    store.write(view, store.given(0, view.dtype));
    return store.finish();
  }

  TrialBench bench_;
  DType operands_;
  int64_t start_;
  std::minstd_rand numbers_;
  std::vector<graph::StorageRef> results_;
};

}  // namespace

bool Trials::passes(Instructions instructions) {
  if (instructions == Instructions::Plain || std::ranges::count(passed_, instructions) > 0) return true;
  const Trial& trial = *std::ranges::find(kTrials, instructions, &Trial::instructions);
  const auto results_of = [&](const Traits& traits, std::string_view tile, int64_t start) {
    const backend::Tuning pinned{.pinned_product = std::string(tile)};
    Exercise exercise(device_, shaders_, trial.operands, start);
    exercise.multiply({traits, pinned});
    if (trial.has_workgroups() && traits.imitates_workgroups) {
      exercise.attend(kImitatedHead, {traits, pinned});
    } else if (trial.has_workgroups()) {
      const backend::Tuning widest{.pinned_product = std::string(tile == kPlainTile ? tile : kWidestTile)};
      exercise.multiply_turned({traits, widest});
      for (const int64_t head : {64, 128}) exercise.attend(head, {traits, pinned});
    }
    return exercise.results();
  };
  Traits plain = trusted_;
  plain.float16_pairs = false;

  const std::vector<uint32_t> expected = results_of(plain, kPlainTile, 0);
  std::string_view fault = "gave other results than the plain kernel";
  try {
    if (results_of(trusted_, trial.tile, 0) == expected && results_of(trusted_, trial.tile, 1) == expected) {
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
