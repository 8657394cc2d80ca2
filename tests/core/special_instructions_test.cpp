// Matrix units and dot products: every shape in imitation, and the trial that a driver's own must pass.

#include <fmt/format.h>

#include "on_mock_gpu.h"
#include "ops/products/matmul.h"
#include "vulkan/device/emulation.h"
#include "vulkan/device/glsl.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/link.h"

namespace pumice::tests {
namespace {

using ::testing::HasSubstr;
using vulkan::MatrixShape;
using vulkan::Traits;

class SpecialInstructions : public OnMockGpu {
 protected:
  /// Multiplies small integers of `type`, and expects the host's sums.
  static void expect_exact_product(const Traits& traits, DType type, const std::string& tile) {
    constexpr int64_t kM = 40;
    constexpr int64_t kK = 72;
    constexpr int64_t kN = 68;
    vulkan::Adapter card = adapter();
    card.traits = traits;
    Stream stream(card, {.pinned_product = tile}, std::nullopt);

    Random random(1);
    const auto operand = [&](Integers& values, const Dims& shape) {
      values.resize(shape.product());
      for (int32_t& value : values) value = random.below(19) - 9;
      View narrow = ops::empty(stream, type, shape);
      ops::copy(stream, narrow, upload(stream, values).split(0, shape[0]));
      return narrow;
    };
    Integers a;
    Integers b;
    const View left = operand(a, {kM, kK});
    const View right = operand(b, {kK, kN});
    const View sums = ops::empty(stream, DType::I32, {kM, kN});
    ops::matmul(stream, "product", sums, left, right);

    Integers expected(kM * kN);
    for (int64_t place = 0; place < kM * kN; ++place) {
      for (int64_t k = 0; k < kK; ++k) expected[place] += a[place / kN * kK + k] * b[k * kN + place % kN];
    }
    EXPECT_TRUE(download(stream, sums) == expected);
  }

  static std::string complaints_of_a_product(const Traits& traits, DType type) {
    ::testing::internal::CaptureStderr();
    expect_exact_product(traits, type, "matrix-32x64");
    return ::testing::internal::GetCapturedStderr();
  }
};

vulkan::Dispatch product_on(const Traits& device, const View& a, const View& b,
                            const std::string& tile = {}) {
  const Node node = matmul(tensor({a.shape[0], b.shape[1]}, a.dtype), a, b);
  return vulkan::lower(graph::Matmul{}, node.ports_of<graph::Matmul>(), {device, {.pinned_product = tile}})
      .at(0);
}

/// The passes of attention and of its gradients, with heads of this `width`.
std::vector<vulkan::Dispatch> attention_on(const Traits& device, DType type, int64_t length, int64_t width) {
  const Dims axes{0, 1, 1};
  const graph::Port in = load(tensor({length, width}, type), axes);
  const graph::Port out = store(tensor({length, width}, type), axes);
  const graph::Port statistic = store(tensor({length}, DType::F32), {0, 1});
  graph::Expression weigh({length, length}, axes);
  for (const int score : {0, 1}) weigh.yield(weigh.given(score, DType::F32));
  const graph::Port weight = weigh.finish();

  const backend::Tuning tuning;
  auto passes =
      vulkan::lower(graph::AttentionGradients{}, {in, in, in, in, weight, out, out, out}, {device, tuning});
  passes.push_back(
      vulkan::lower(graph::Attention{}, {in, in, in, weight, statistic, out}, {device, tuning}).at(0));
  return {passes.begin(), passes.end()};
}

void expect_a_shader(const vulkan::Dispatch& dispatch, vulkan::Instructions expected, const Traits& device) {
  EXPECT_EQ(dispatch.instructions, expected);
  EXPECT_NO_THROW(vulkan::compile_glsl(vulkan::link(std::array{&dispatch}, device).source));
}

TEST_F(SpecialInstructions, ImitatedMatricesOfEveryRealShapeAreExact) {
  for (const MatrixShape shape : {MatrixShape{16, 16, 16}, {16, 8, 16}, {8, 16, 16}, {8, 8, 16}}) {
    for (const int64_t lanes : {16, 32, 64}) {
      Traits device = vulkan::emulate("rx9070", adapter().traits);
      device.subgroup_size = lanes;
      device.float16_matrix = device.bfloat16_matrix = device.int8_matrix = shape;
      for (const DType type : {DType::F16, DType::BF16, DType::I8}) {
        SCOPED_TRACE(fmt::format("{}x{}x{} {}, {} lanes", shape.m, shape.n, shape.k, name_of(type), lanes));
        const View square = tensor({64, 64}, type);
        ASSERT_THAT(product_on(device, square, square, "matrix-32x64").body,
                    HasSubstr("IMITATES_MATRICES 1"));
        expect_exact_product(device, type, "matrix-32x64");
      }
    }
  }
}

TEST_F(SpecialInstructions, ThatFailTheirTrialStepAsideWithOneWarning) {
  Traits device = adapter().traits;
  if (!device.float16_matrix) GTEST_SKIP() << "this driver or this build has no matrix units";
  EXPECT_EQ(complaints_of_a_product(device, DType::F16), "");
  EXPECT_EQ(complaints_of_a_product(device, DType::I8), "");

  // A driver whose subgroups are not of the size that it reports.
  device.subgroup_size *= 2;
  device.asks_for_subgroup_size = false;
  const std::string complaints = complaints_of_a_product(device, DType::F16);
  EXPECT_THAT(complaints, HasSubstr("float16 matrices gave other results than the plain kernel"));
  EXPECT_EQ(std::ranges::count(complaints, '\n'), 1);
}

TEST(RealInstructions, OfEachCardGetAShaderThatCompiles) {
  if (!vulkan::is_built_with_matrix_units()) GTEST_SKIP() << "this build has no matrix units";
  using enum vulkan::Instructions;
  struct Case {
    std::string_view card;
    DType type;
    vulkan::Instructions expected;
  };
  for (const auto& [card, type, expected] :
       {Case{"rx6800", DType::F16, Float16Pairs}, Case{"rx7900", DType::F16, Float16Matrices},
        Case{"rx7900", DType::BF16, Plain}, Case{"b580", DType::BF16, Bfloat16Matrices},
        Case{"a770", DType::I8, Int8Matrices}, Case{"rtx4090", DType::F16, Float16Workgroups},
        Case{"rtx4090", DType::BF16, Bfloat16Workgroups}}) {
    Traits device = vulkan::emulate(card, large_gpu());
    device.imitates_instructions = false;
    device.float16_workgroups = device.bfloat16_workgroups = card == "rtx4090";
    const View aligned = tensor({4096, 4096}, type);
    const View ragged = tensor({4104, 4104}, type).transpose(0, 1);
    SCOPED_TRACE(card);
    for (const View& square : {aligned, ragged, tensor({4095, 4095}, type)})
      expect_a_shader(product_on(device, square, square), expected, device);
    if (!is_float(type) || expected == Float16Pairs) continue;
    for (const auto& [length, width] : {std::pair(1024, 64), std::pair(1001, 35)}) {
      for (const vulkan::Dispatch& pass : attention_on(device, type, length, width))
        expect_a_shader(pass, expected, device);
    }
  }
}

}  // namespace
}  // namespace pumice::tests
