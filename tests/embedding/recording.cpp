// An application's own device, buffers and command buffers.

#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>

#include "gpu.h"
#include "mock_gpu.h"

thread_local int allocations = 0;

void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace {

using pumice::Operation;
using pumice::Tensor;

std::string error_of(const std::function<void()>& work) {
  try {
    work();
    return "";
  } catch (const pumice::Error& error) {
    return error.what();
  }
}

/// Looks up four indices in a table, and gives what it finds plus their sum.
class Recording : public ::testing::Test {
 protected:
  struct Frame {
    Buffer indices, result, scratch;

    std::array<pumice_binding, 2> bindings() const { return {indices.binding(), result.binding()}; }
    std::vector<float> values() const {
      return {static_cast<float*>(result.mapped), static_cast<float*>(result.mapped) + 4};
    }
    uint32_t first_word() const { return *static_cast<uint32_t*>(scratch.mapped); }
  };

  pumice::Program compile() {
    pumice::Graph graph(device);
    const Tensor table = graph.constant(PUMICE_FLOAT32, {3}, std::array{1.0F, 2.0F, 3.0F}) * 10;
    const Tensor found = Operation("gather")(table, graph.input(PUMICE_INT32, {4}));
    return graph.compile({found + Operation("sum")(found)});
  }

  Frame frame_of(const std::array<int32_t, 4>& indices) {
    const Frame frame{gpu.buffer(16, true), gpu.buffer(16, true), gpu.buffer(program.scratch_size(), true)};
    std::memcpy(frame.indices.mapped, indices.data(), sizeof indices);
    std::memset(frame.scratch.mapped, 0xff, frame.scratch.size);
    return frame;
  }

  void record(const Frame& frame) { program.record(commands, frame.bindings(), frame.scratch.binding()); }

  void SetUp() override { Gpu::begin(commands); }
  void finish() {
    gpu.submit(commands, nullptr);
    succeed(vkQueueWaitIdle(gpu.vulkan.queue));
  }

  Gpu gpu;
  pumice::Device device{gpu.vulkan};
  pumice::Program program = compile();
  VkCommandBuffer commands = gpu.command_buffer();
};

TEST_F(Recording, EachFrameKeepsItsOwnResultAndError) {
  const Frame bad = frame_of({0, 3, 0, 0});
  const Frame good = frame_of({2, 0, 1, 2});
  record(bad);
  record(good);
  finish();
  EXPECT_EQ(good.values(), (std::vector<float>{120, 100, 110, 120}));
  EXPECT_EQ(pumice_program_status(program.get(), good.first_word()), PUMICE_OK);
  EXPECT_EQ(pumice_program_status(program.get(), bad.first_word()), PUMICE_BAD_INDEX);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "gather", pumice_last_error());
}

TEST_F(Recording, MakesNoCallThatAllocatesSubmitsOrWaits) {
  const Frame frame = frame_of({0, 0, 0, 0});
  mock_gpu_fail_after(0, MockFailure::OutOfMemory);
  const int before = allocations;
  record(frame);
  // The validation layer allocates as it records.
  if (std::getenv("VK_LOADER_LAYERS_ENABLE") == nullptr) EXPECT_EQ(allocations, before);
  EXPECT_FALSE(mock_gpu_recover());
  finish();
  EXPECT_EQ(frame.values(), std::vector<float>(4, 50));
}

TEST_F(Recording, RunTakesBuffersAndHostMemoryAlike) {
  const Frame frame = frame_of({1, 1, 0, 0});
  std::vector<float> result(4);
  program.run(std::array{frame.indices.binding(), pumice::on_host(result)});
  EXPECT_EQ(result, (std::vector<float>{80, 80, 70, 70}));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "gather",
                      error_of([&] { program.run(frame_of({-1}).bindings()); }));
}

TEST_F(Recording, RefusesBuffersThatDoNotFit) {
  const Frame frame = frame_of({});
  const Buffer large = gpu.buffer(4096, false);
  const auto with_output = [&](pumice_binding output) {
    return error_of([&] {
      program.record(commands, std::array{frame.indices.binding(), output}, frame.scratch.binding());
    });
  };
  std::vector<float> on_host(8);
  EXPECT_EQ(with_output({nullptr, large.handle, 0, 16}), "output 0 needs 32 bytes, but has 16");
  EXPECT_EQ(with_output({nullptr, large.handle, 4, 32}), "output 0 must start at a multiple of 32 bytes");
  EXPECT_EQ(with_output({nullptr, large.handle, 1 << 20, 32}), "output 0 reaches past the end of its buffer");
  EXPECT_EQ(with_output(frame.scratch.binding()), "the scratch overlaps output 0");
  EXPECT_EQ(with_output(pumice::on_host(on_host)), "output 0 must be in a buffer to be recorded");
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "the scratch needs", error_of([&] {
                        program.record(commands, frame.bindings(), {nullptr, large.handle, 0, 32});
                      }));
}

TEST_F(Recording, UsesOnlyTheFeaturesThatWereEnabled) {
  VkPhysicalDeviceFeatures features{.shaderInt64 = VK_TRUE};
  VkPhysicalDeviceVulkan12Features features12{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                              .timelineSemaphore = VK_TRUE};
  const VkDeviceCreateInfo fewer{.pNext = &features12, .pEnabledFeatures = &features};
  pumice_vulkan vulkan = gpu.vulkan;
  vulkan.created_with = &fewer;
  EXPECT_EQ(error_of([&] { pumice::Device{vulkan}; }),
            device.name() + " was created without bufferDeviceAddress");
  features12.bufferDeviceAddress = VK_TRUE;
  const pumice::Device plain(vulkan);
  EXPECT_FALSE(plain.supports(nullptr, PUMICE_FLOAT64));
  EXPECT_FALSE(plain.has(PUMICE_NARROW_STORAGE));
  EXPECT_TRUE(plain.supports("matmul", PUMICE_FLOAT16));
}

}  // namespace
