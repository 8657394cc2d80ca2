// What the runtime promises a back end, seen from one that runs in order on the host.

#include <cstring>
#include <latch>

#include "base/interruption.h"
#include "helpers.h"
#include "ops/map.h"
#include "runtime/capture.h"
#include "runtime/compiled_graph.h"
#include "runtime/constants.h"

namespace pumice::tests {
namespace {

/// For each use of each kernel that ran: 'n' with no place for a memo, 'e' for an empty one, 'k' for one
/// kept.
using Sightings = std::vector<std::string>;

struct Probe final : backend::Executable {
  size_t uses = 0;
};

struct ProbeCompiler final : backend::Compiler {
  explicit ProbeCompiler(const Chores& chores) : preparations(chores) {}

  backend::Kernels lower(const Node& node, const backend::Tuning& /*tuning*/) const override {
    backend::Kernels kernels;
    backend::Kernel& kernel = *kernels.emplace_back(std::make_unique<backend::Kernel>());
    node.for_each_access([&](const graph::Access& access) {
      kernel.uses.push_back({access.view.storage, access.range, access.writes});
    });
    return kernels;
  }

  std::vector<std::shared_ptr<const backend::Executable>> link(std::span<const backend::Batch> batches,
                                                               const backend::Tuning& /*tuning*/) override {
    std::vector<std::shared_ptr<const backend::Executable>> executables;
    for (const backend::Batch& batch : batches) {
      EXPECT_EQ(batch.kernels.size(), 1U);
      auto probe = std::make_shared<Probe>();
      probe->uses = batch.kernels.front()->uses.size();
      if (executables.size() < preparations.size()) probe->preparation = preparations[executables.size()];
      executables.push_back(std::move(probe));
    }
    return executables;
  }

  const Chores& preparations;
};

struct ProbeQueue final : backend::Queue {
  explicit ProbeQueue(Sightings& log) : sightings(log) {}

  static std::byte* at(backend::Location location) { return location.block->mapped + location.offset; }

  void run(const backend::Executable& executable, const backend::Bindings& bindings,
           int64_t /*part*/) override {
    std::string& seen = sightings.emplace_back();
    for (size_t use = 0; use < static_cast<const Probe&>(executable).uses; ++use) {
      std::shared_ptr<backend::Memo>* const memo = bindings.memo(use);
      seen += memo == nullptr ? 'n' : std::exchange(*memo, std::make_shared<backend::Memo>()) ? 'k' : 'e';
    }
  }
  void copy(backend::Location source, backend::Location destination, int64_t bytes) override {
    std::memcpy(at(destination), at(source), bytes);
  }
  void fill(backend::Location destination, int64_t bytes, uint32_t word) override {
    std::fill_n(reinterpret_cast<uint32_t*>(at(destination)), bytes / 4, word);
  }
  void barrier() override { ADD_FAILURE() << "a queue that runs in order needs no barrier"; }
  void follow(const Queue& /*other*/, backend::Ticket /*ticket*/) override {}
  std::shared_ptr<const backend::Timestamp> timestamp() override { throw Unsupported("it has no clock"); }
  void keep_alive(std::shared_ptr<const void> /*resource*/) override {}
  backend::Ticket submit() override { return ++submitted_; }
  backend::Ticket completed() const override { return submitted_; }
  void settle() const noexcept override {}
  double milliseconds_between(const backend::Timestamp&, const backend::Timestamp&) const override {
    return 0;
  }
  bool wait_for(backend::Ticket /*ticket*/, std::chrono::nanoseconds /*patience*/) const override {
    return true;
  }

  Sightings& sightings;
};

struct HeapBlock final : backend::Block {
  struct alignas(graph::Access::kAlignment) Vector {
    std::byte bytes[graph::Access::kAlignment];
  };

  explicit HeapBlock(int64_t bytes) : vectors(new Vector[bytes / sizeof(Vector)]) {
    size = bytes;
    mapped = reinterpret_cast<std::byte*>(vectors.get());
    address = reinterpret_cast<intptr_t>(mapped);
    host_cached = true;
  }

  std::unique_ptr<Vector[]> vectors;
};

struct ProbeDevice final : backend::Device {
  ProbeDevice(const backend::Capabilities& own, Sightings& log, const Chores& chores)
      : Device(own), sightings(log), preparations(chores) {}

  std::unique_ptr<backend::Block> make_block(backend::Purpose /*purpose*/, int64_t bytes) const override {
    return std::make_unique<HeapBlock>(bytes);
  }
  std::unique_ptr<backend::Queue> make_queue(backend::Queue::Role /*role*/) const override {
    return std::make_unique<ProbeQueue>(sightings);
  }
  std::unique_ptr<backend::Compiler> make_compiler() const override {
    return std::make_unique<ProbeCompiler>(preparations);
  }

  Sightings& sightings;
  const Chores& preparations;
};

struct ProbeAdapter final : backend::Adapter {
  backend::Capabilities capabilities() const override {
    return {.name = "Probe",
            .kind = backend::Kind::Cpu,
            .free_memory_bytes = 1 << 30,
            .max_allocation_bytes = 1 << 30,
            .unified_memory = true,
            .runs_in_order = true};
  }
  std::unique_ptr<backend::Device> open() const override {
    return std::make_unique<ProbeDevice>(capabilities(), sightings, preparations);
  }

  mutable Sightings sightings;
  /// Those of each plan's first steps.
  Chores preparations;
};

class InOrderBackEnd : public ::testing::Test {
 protected:
  static View matrix(ops::Stream& sink) { return ops::empty(sink, DType::F32, {4, 4}); }

  Sightings run(std::initializer_list<Node> nodes) {
    for (const Node& node : nodes) stream.enqueue(node);
    stream.synchronize();
    return std::exchange(adapter.sightings, {});
  }

  ProbeAdapter adapter;
  runtime::Stream stream{adapter, {}, {}};
  const std::array<std::byte, 64> contents{};
};

TEST_F(InOrderBackEnd, AMemoLastsUntilItsStorageIsWritten) {
  const View weights = matrix(stream);
  const View input = matrix(stream);
  const View output = matrix(stream);
  const Node product = matmul(output, weights, input);
  EXPECT_THAT(run({product, product}), ElementsAre("een", "kkn"));

  stream.upload(contents, input.storage, 0);
  EXPECT_THAT(run({product}), ElementsAre("ken"));
  run({scale(weights, weights)});
  EXPECT_THAT(run({product}), ElementsAre("ekn"));
}

TEST_F(InOrderBackEnd, TheFirstStepRunsWhileTheSecondIsPrepared) {
  std::latch permission(1);
  adapter.preparations = {nullptr, std::make_shared<Chore>([&] { permission.wait(); })};
  const View input = matrix(stream);
  const View output = matrix(stream);
  set_interruption_check([] { return true; });
  EXPECT_THROW(run({matmul(output, input, input), matmul(input, output, output)}), Interrupted);
  set_interruption_check(nullptr);
  EXPECT_EQ(adapter.sightings.size(), 1U);
  permission.count_down();
  EXPECT_EQ(run({}).size(), 2U);
}

TEST_F(InOrderBackEnd, AFailedPreparationSpoilsOnlyWhatItsWindowWrites) {
  adapter.preparations = {nullptr, std::make_shared<Chore>([] { throw DeviceError("no compiler"); })};
  const View input = matrix(stream);
  const View first = matrix(stream);
  const View second = matrix(stream);
  stream.upload(contents, input.storage, 0);
  EXPECT_THAT([&] { run({matmul(first, input, input), matmul(second, first, input)}); },
              throws<DeviceError>("no compiler"));
  std::array<std::byte, 64> read;
  EXPECT_THAT([&] { stream.download(second.storage, 0, read); }, throws<DeviceError>("never computed"));
  stream.download(input.storage, 0, read);
  EXPECT_EQ(read, contents);
}

TEST_F(InOrderBackEnd, ATemporaryInTheArenaHasNoMemo) {
  const View input = matrix(stream);
  const View output = matrix(stream);
  {
    const View temporary = matrix(stream);
    stream.enqueue(matmul(temporary, input, input));
    stream.enqueue(matmul(output, temporary, input));
  }
  EXPECT_THAT(run({}), ElementsAre("ekn", "nkn"));
}

TEST_F(InOrderBackEnd, OnlyTheConstantsOfACompiledGraphHaveMemos) {
  runtime::Capture capture(stream);
  const View weights = View::contiguous(std::make_shared<runtime::Constant>(contents), DType::F32, {4, 4});
  const View input = matrix(capture);
  const View output = matrix(capture);
  capture.enqueue(matmul(output, weights, input));
  const runtime::CompiledGraph compiled(stream, capture.take_nodes(),
                                        std::array{input.storage, output.storage});

  for (int round = 0; round < 2; ++round) compiled.run([](size_t /*binding*/) { return 0; });
  EXPECT_THAT(adapter.sightings, ElementsAre("enn", "knn"));
}

}  // namespace
}  // namespace pumice::tests
