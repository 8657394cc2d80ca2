// Joins the kernels to the device.

#include "base/check.h"
#include "vulkan/device/executable.h"
#include "vulkan/device/shader_compiler.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/link.h"
#include "vulkan/kernels/work.h"
#include "vulkan/trials.h"

namespace pumice::vulkan {
namespace {

class Compiler final : public backend::Compiler {
 public:
  explicit Compiler(const Device& device) : device_(device), shaders_(device), trials_(device, shaders_) {}

  backend::Kernels lower(const graph::Node& node, const backend::Tuning& tuning) const override {
    const auto lower_family = [&]<class Family>(const Family& family) -> Dispatches {
      if constexpr (requires {
                      vulkan::lower(family, node.ports_of<Family>(), {trials_.trusted(), tuning});
                    }) {
        return vulkan::lower(family, node.ports_of<Family>(), {trials_.trusted(), tuning});
      } else {
        fail<InternalError>("Pumice has a bug: Vulkan has no kernel for this {}", Family::kName);
      }
    };
    backend::Kernels kernels;
    for (Dispatch& dispatch : std::visit(lower_family, node.family)) {
      if (!trials_.passes(dispatch.instructions)) return lower(node, tuning);
      if (!dispatch.work) dispatch.work = estimate_work(node, device_.traits());
      kernels.push_back(std::make_unique<Dispatch>(std::move(dispatch)));
    }
    return kernels;
  }

  std::vector<std::shared_ptr<const backend::Executable>> link(std::span<const backend::Batch> batches,
                                                               const backend::Tuning& tuning) override {
    std::vector<std::shared_ptr<const backend::Executable>> executables;
    for (const backend::Batch& batch : batches) {
      std::vector<const Dispatch*> dispatches;
      for (const backend::Kernel* kernel : batch.kernels)
        dispatches.push_back(static_cast<const Dispatch*>(kernel));
      auto [source, launch] = vulkan::link(dispatches, device_.traits());
      if (tuning.listing) tuning.listing->push_back(source);
      const Dispatch& first = *dispatches.front();
      auto pipeline = shaders_.promise({std::string(first.family), std::move(source), first.full_subgroups});
      executables.push_back(
          std::make_shared<Executable>(device_, batch, std::move(pipeline), std::move(launch)));
    }
    return executables;
  }

 private:
  const Device& device_;
  ShaderCompiler shaders_;
  mutable Trials trials_;
};

}  // namespace

std::unique_ptr<backend::Compiler> Device::make_compiler() const { return std::make_unique<Compiler>(*this); }

}  // namespace pumice::vulkan
