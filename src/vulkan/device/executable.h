#pragma once

#include <string>

#include "backend/compiler.h"
#include "vulkan/device/commands.h"
#include "vulkan/device/launch.h"
#include "vulkan/device/shader_compiler.h"

namespace pumice::vulkan {

/// A pipeline with its launch, cut into parts that are each short enough for one submit. Using it allocates
/// nothing.
class Executable final : public backend::Executable {
 public:
  Executable(const Device& device, const backend::Batch& batch,
             std::shared_ptr<const PromisedPipeline> pipeline, Launch launch);

  static const Executable& of(const backend::Executable& any) { return static_cast<const Executable&>(any); }

  std::string_view name() const { return name_; }
  int64_t work_in_a_part() const { return work_ / parts; }

  // The arguments that are not pushed must reach `bindings.arguments` in one of these two ways.

  void write_arguments(const backend::Bindings& bindings) const;
  /// They travel in the command buffer. `offset` is where their space lies in `buffer`.
  void record_arguments(const Commands& commands, const backend::Bindings& bindings,
                        const BufferRange& buffer, int64_t offset) const;

  void dispatch(const Commands& commands, const backend::Bindings& bindings, int64_t part) const;

 private:
  /// Fills `words` with the launch's, from number `first` on.
  void patch(const backend::Bindings& bindings, size_t first, std::span<uint32_t> words) const;

  std::string name_;
  int64_t work_;
  std::shared_ptr<const PromisedPipeline> promised_;
  Launch launch_;
};

}  // namespace pumice::vulkan
