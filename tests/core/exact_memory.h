#pragma once

#include <cstring>
#include <map>

#include "cpu/adapter.h"
#include "cpu/compiler.h"
#include "cpu/packed_forms.h"
#include "cpu/workers.h"
#include "helpers.h"
#include "ops/map.h"
#include "ops/random/random.h"

namespace pumice::tests {

/// Runs each node at once with the CPU's kernels. Every storage is an allocation of its own, of just its
/// size, so a sanitizer sees any access that strays. Memory starts as NaN.
class ExactMemory final : public runtime::Sink {
 public:
  /// Each choice goes to `method`, where that is offered.
  ExactMemory(const cpu::Processor& processor, std::string method)
      : Sink(cpu::Adapter(processor.threads).capabilities()),
        compiler_(cpu::make_compiler(processor)),
        workers_(processor.threads),
        method_(std::move(method)) {}

  StorageRef allocate(int64_t bytes) override { return tests::allocate(bytes); }
  void download(const StorageRef& source, int64_t offset, std::span<std::byte> destination) override {
    std::memcpy(destination.data(), address(source, offset), destination.size());
  }
  size_t choose(const backend::Choice& choice) override {
    return (std::ranges::find(choice.candidates, method_) - choice.candidates.begin()) %
           choice.candidates.size();
  }

  /// Whole numbers from 0 to 3, which every dtype holds. `order` lists the dimensions from the outermost in
  /// memory.
  View random(const Dims& shape, DType dtype = DType::F32, Dims order = {}) {
    if (order.empty()) order = Dims::range(0, shape.size());
    View view = ops::empty(*this, dtype, shape.pick(order)).permute(inverse_permutation(order));
    ops::random_integers(*this, view, 0, 4, {1, draws_ += ops::Draw::kAdvance});
    return view;
  }

  std::vector<double> values(const View& view) {
    const View wide = ops::empty(*this, DType::F64, view.shape);
    ops::copy(*this, wide, view);
    std::vector<double> values(view.numel());
    download(wide.storage, 0, std::as_writable_bytes(std::span(values)));
    return values;
  }

 private:
  void accept(std::span<Node> copies, Node&& node) override {
    EXPECT_THAT(copies, IsEmpty());
    std::vector<uint64_t> scalars;
    for (graph::Port& port : node.ports) {
      for (graph::Instruction& step : port.code) {
        if (step.op == graph::Op::Argument) scalars.push_back(std::exchange(step.immediate, scalars.size()));
      }
    }
    for (const auto& kernel : compiler_->lower(node, {})) run(*kernel, scalars);
  }

  void run(const backend::Kernel& kernel, std::span<const uint64_t> scalars) {
    const auto linked = compiler_->link(std::array{backend::Batch{{&kernel}}}, {});
    const auto& executable = static_cast<const cpu::Executable&>(*linked.front());
    std::vector<int64_t> addresses;
    std::vector<int64_t> words;
    for (const backend::Use& use : kernel.uses)
      addresses.push_back(reinterpret_cast<intptr_t>(address(use.storage, use.range.begin)));
    for (const size_t scalar : executable.scalars) words.push_back(static_cast<int64_t>(scalars[scalar]));
    std::atomic<uint32_t> fault = 0;
    cpu::PackedForms forms(INT64_MAX);
    // The second run of a kernel with weights packs them whole.
    for (int run = executable.weights && capabilities().compute_units > 1 ? 2 : 1; run > 0; --run)
      executable.kernel->run(
          {addresses.data(), words.data(), reinterpret_cast<intptr_t>(&fault), &forms, workers_});
    EXPECT_EQ(fault, 0);
  }

  std::byte* address(const StorageRef& storage, int64_t offset) {
    return memory_.try_emplace(storage, storage->bytes, std::byte{0xff}).first->second.data() + offset;
  }

  std::unique_ptr<backend::Compiler> compiler_;
  cpu::Workers workers_;
  std::string method_;
  std::map<StorageRef, std::vector<std::byte>> memory_;
  uint64_t draws_ = 0;
};

}  // namespace pumice::tests
