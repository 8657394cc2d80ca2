// What real drivers do that the software driver does not.

#include <cstring>

#include "on_mock_gpu.h"

namespace pumice::tests {
namespace {

// As Vulkan numbers them.
constexpr uint32_t kAmdProprietary = 1;
constexpr uint32_t kAmdvlk = 2;
constexpr uint32_t kRadv = 3;
constexpr uint32_t kIntelWindows = 5;
constexpr uint32_t kMoltenVk = 14;
constexpr uint32_t kDozen = 23;
constexpr uint32_t kOnly32IsIndependent = 0;
constexpr uint32_t kAllAreIndependent = 1;
constexpr uint32_t kNoneIsIndependent = 2;

class Drivers : public OnMockGpu {
 protected:
  static vulkan::Adapter described_now() {
    const size_t index = adapter().index;
    return vulkan::ask_drivers().adapters.at(index);
  }

  static vulkan::Adapter described_by(const MockDriver& driver) {
    mock_gpu_pose_as(&driver);
    return described_now();
  }

  /// The indices that are chosen, if the loader lists a device of each of `drivers`.
  static std::vector<size_t> chosen(const std::vector<MockDriver>& drivers,
                                    const std::vector<std::string>& wanted = {}) {
    std::vector<backend::AdapterRef> listed;
    for (const MockDriver& driver : drivers) {
      auto one = std::make_shared<vulkan::Adapter>(described_by(driver));
      one->index = listed.size();
      listed.push_back(std::move(one));
    }
    std::vector<size_t> indices;
    for (const auto& one : devices::choose(listed, wanted)) indices.push_back(one->index);
    return indices;
  }

  /// The submits that `node` takes on a GPU of one compute unit.
  static int64_t submits_for(const std::function<Node(Stream&)>& node) {
    vulkan::Adapter small = adapter();
    small.traits.compute_units = 1;
    Stream stream(small, {}, {});
    const Node made = node(stream);
    stream.synchronize();
    counters().reset();
    stream.enqueue(made);
    stream.synchronize();
    return counters().submits;
  }
};

TEST_F(Drivers, OneGpuIsOneDeviceThroughItsBestDriver) {
  EXPECT_THAT(chosen({{.id = kAmdvlk, .uuid = 1}, {.id = kRadv, .uuid = 1}}), ElementsAre(1));
  EXPECT_THAT(chosen({{.id = kDozen, .uuid = 1, .luid = 7}, {.id = kAmdProprietary, .uuid = 2, .luid = 7}}),
              ElementsAre(1));
  EXPECT_THAT(
      chosen({{.id = kIntelWindows, .uuid = 1, .luid = 7}, {.id = kIntelWindows, .uuid = 1, .luid = 7}}),
      ElementsAre(0));
}

TEST_F(Drivers, ComputeUnitsThatNoDriverReportsAreKnownByTheModel) {
  constexpr uint32_t kIntel = 0x8086;
  constexpr uint32_t kQualcomm = 0x5143;
  const auto units_of = [](uint32_t vendor, uint32_t model) {
    return described_by({.id = kIntelWindows, .vendor = vendor, .model = model}).traits.compute_units;
  };
  if (units_of(kIntel, 0) == units_of(kQualcomm, 0)) GTEST_SKIP() << "the real driver reports its own";
  EXPECT_EQ(units_of(kIntel, 0x56a0), 32) << "Arc A770";
  EXPECT_EQ(units_of(kIntel, 0xe20b), 20) << "Arc B580";
  EXPECT_EQ(units_of(kIntel, 0x9a49), 6) << "Tiger Lake";
  EXPECT_EQ(units_of(kIntel, 0xffff), 16) << "a card that is not listed";
  EXPECT_EQ(units_of(kQualcomm, 0x56a0), 6) << "another vendor's numbers mean other things";
}

TEST_F(Drivers, TwoGpusOfOneModelAreTwoDevices) {
  EXPECT_THAT(chosen({{.id = kRadv, .uuid = 1}, {.id = kAmdvlk, .uuid = 2}}), ElementsAre(0, 1));
  EXPECT_THAT(chosen({{.id = kRadv}, {.id = kRadv}}), ElementsAre(0, 1));
  for (const uint32_t id : {kDozen, kMoltenVk})
    EXPECT_THAT(chosen({{.id = id, .uuid = 1, .luid = 7}, {.id = id, .uuid = 1, .luid = 8}}),
                ElementsAre(0, 1));
}

TEST_F(Drivers, ANameFindsTheBestDriverAndAnIndexAnyOne) {
  const std::vector<MockDriver> both{{.id = kAmdvlk, .uuid = 1}, {.id = kRadv, .uuid = 1}};
  EXPECT_THAT(chosen(both, {adapter().traits.name}), ElementsAre(1));
  EXPECT_THAT(chosen(both, {"0"}), ElementsAre(0));
}

TEST_F(Drivers, WidthsThatShareARoundingModeAllAskForItOrNoneDoes) {
  const auto asked = [](uint32_t independence, uint32_t offered) {
    return described_by({.id = kRadv, .rounding_independence = independence, .rounding_widths = offered})
        .traits.rounds_to_even;
  };
  EXPECT_EQ(asked(kAllAreIndependent, 32 + 64), 32U + 64);
  EXPECT_EQ(asked(kOnly32IsIndependent, 32 + 64), 32U);
  EXPECT_EQ(asked(kOnly32IsIndependent, 16 + 32 + 64), 16U + 32 + 64);
  EXPECT_EQ(asked(kNoneIsIndependent, 16 + 32), 0U);
  EXPECT_EQ(asked(kNoneIsIndependent, 16 + 32 + 64), 16U + 32 + 64);
}

TEST_F(Drivers, Float16IsConvertedInHardwareOnlyIfItRoundsToEvenAndKeepsSubnormals) {
  if (!adapter().traits.converts_float16) GTEST_SKIP() << "the real device has no float16";
  const auto asked = [](uint32_t rounding, uint32_t independence, uint32_t subnormals) {
    const vulkan::Traits traits = described_by({.id = kRadv,
                                                .rounding_independence = kAllAreIndependent,
                                                .rounding_widths = rounding,
                                                .subnormal_independence = independence,
                                                .subnormal_widths = subnormals})
                                      .traits;
    EXPECT_EQ(traits.converts_float16, traits.keeps_subnormals != 0);
    return traits.keeps_subnormals;
  };
  constexpr uint32_t kAll = 16 + 32 + 64;
  EXPECT_EQ(asked(kAll, kAllAreIndependent, kAll), 16U);
  EXPECT_EQ(asked(kAll, kOnly32IsIndependent, kAll), 16U + 64);
  EXPECT_EQ(asked(kAll, kOnly32IsIndependent, 16 + 32), 0U);
  EXPECT_EQ(asked(kAll, kNoneIsIndependent, kAll), 0U);
  EXPECT_EQ(asked(kAll, kAllAreIndependent, 32 + 64), 0U);
  EXPECT_EQ(asked(32 + 64, kAllAreIndependent, kAll), 0U);
}

TEST_F(Drivers, NoGpuIsTrustedToDivideAndOnlyMoltenVkHasSlowHelpers) {
  for (const uint32_t id : {kRadv, kIntelWindows, kMoltenVk, kDozen}) {
    const vulkan::Traits traits = described_by({id}).traits;
    EXPECT_FALSE(traits.divides_exactly);
    EXPECT_EQ(traits.has_slow_helpers, id == kMoltenVk);
  }
}

TEST_F(Drivers, WhatTheProcessAlreadyHoldsIsNotFree) {
  constexpr int64_t kHeld = 96 << 20;
  EXPECT_EQ(described_now().traits.free_memory_bytes, kMockOwnHeapBytes);
  const auto application = adapter().open();
  const auto own = application->make_block(backend::Purpose::Compute, kHeld);
  const auto on_host = application->make_block(backend::Purpose::Upload, 2 * kHeld);
  const vulkan::Traits traits = described_now().traits;
  EXPECT_EQ(traits.free_memory_bytes, kMockOwnHeapBytes - kHeld);
  EXPECT_EQ(traits.free_host_bytes, kMockHostHeapBytes - 2 * kHeld);
}

TEST_F(Drivers, ResultsAreReadThroughTheCacheEvenIfThatIsNotCoherent) {
  mock_gpu_make_cache_incoherent(true);
  for (const bool unified : {false, true}) {
    vulkan::Adapter card = adapter();
    card.traits.unified_memory = unified;
    Stream stream(card, {}, {});
    const View values = ops::empty(stream, DType::I32, {1001});
    for (const int32_t value : {3, 4}) {
      ops::fill(stream, values, value);
      mock_gpu_take_invalidated();
      EXPECT_THAT(download(stream, values), ::testing::Each(value));
      EXPECT_GE(mock_gpu_take_invalidated(), 4 * 1001);
    }
  }
  // Most of these are read where they were evicted to.
  Stream small(adapter(), {}, 1 << 20);
  Workout(small, 1, 40, 1 << 15).run(300);
}

TEST_F(Drivers, OnlyTheEndsOfACopyAreNotWholeWords) {
  Stream stream(adapter(), {}, {});
  std::vector<uint8_t> expected(1003);
  std::iota(expected.begin(), expected.end(), 0);
  const View bytes = ops::empty(stream, DType::U8, {std::ssize(expected)});
  const auto check_from = [&](int64_t offset) {
    std::vector<uint8_t> read(expected.size() - offset);
    stream.download(bytes.storage, offset, std::as_writable_bytes(std::span(read)));
    EXPECT_THAT(read, ::testing::ElementsAreArray(std::span(expected).subspan(offset)));
  };
  mock_gpu_take_longest_ragged_copy();
  for (int64_t offset = 0; offset < 6; ++offset) {
    const std::span rest = std::span(expected).subspan(offset);
    std::ranges::reverse(rest);
    stream.upload(std::as_bytes(rest), bytes.storage, offset);
    check_from(offset / 2);
    check_from(std::ssize(expected) - 1 - offset);
  }
  // It writes what it reads, so it is given a copy.
  const auto part = [&](int64_t first) { return View{bytes.storage, DType::U8, first, {1000}, {1}}; };
  stream.enqueue(map("shift", part(2), [&](Expression& at) { return at.read(part(1)); }));
  std::memmove(&expected[2], &expected[1], 1000);
  check_from(0);
  EXPECT_EQ(mock_gpu_take_longest_ragged_copy(), 3);
}

View ones(Stream& stream, DType type, const Dims& shape) {
  View view = ops::empty(stream, type, shape);
  ops::fill(stream, view, 1);
  return view;
}

TEST_F(Drivers, ASubmitHoldsLessOfAProductInASlowDtype) {
  const auto product_in = [](DType type) {
    return submits_for([&](Stream& stream) {
      const View square = ones(stream, type, {512, 512});
      return matmul(ops::empty(stream, type, square.shape), square, square);
    });
  };
  // It is half of what a submit may hold in float32.
  EXPECT_EQ(product_in(DType::F32), 1);
  EXPECT_GE(product_in(DType::I64), 8);
  EXPECT_GE(product_in(DType::F64), 32);
}

TEST_F(Drivers, ASubmitHoldsLessOfAnExpressionInASlowDtypeOrWithManyFunctions) {
  const auto tanh_in = [](DType type, int depth) {
    return submits_for([&](Stream& stream) {
      const View input = ones(stream, type, {1 << 20});
      return map("tanh", ops::empty(stream, type, input.shape), [&](Expression& at) {
        Value value = at.read(input);
        for (int level = 0; level < depth; ++level) value = tanh(value);
        return value;
      });
    });
  };
  EXPECT_EQ(tanh_in(DType::F32, 1), 1);
  EXPECT_GE(tanh_in(DType::F32, 8), 2);
  EXPECT_GE(tanh_in(DType::F64, 1), 8);
}

}  // namespace
}  // namespace pumice::tests
