#pragma once

#include "vulkan/device/executable.h"

namespace pumice::vulkan {

/// Records a program into an application's command buffer, beginning and ending with a barrier. It allocates
/// nothing.
///
/// `for_each_step(visit)` calls `visit(executable, bindings, follows_barrier)` for each step in turn. The
/// fault flag is the first word of `scratch`, and the steps' argument spaces lie in it too.
template <class ForEachStep>
void record_program(const Device& device, VkCommandBuffer_T* buffer, const BufferRange& scratch,
                    const ForEachStep& for_each_step) {
  constexpr uint32_t kNoFault[] = {0};
  const Commands commands(device, buffer);
  const int64_t scratch_address = address_of(device, scratch);

  commands.barrier();
  commands.write(scratch, 0, kNoFault);
  for_each_step([&](const backend::Executable& executable, const backend::Bindings& bindings, bool) {
    Executable::of(executable)
        .record_arguments(commands, bindings, scratch, bindings.arguments.address - scratch_address);
  });
  commands.barrier();

  for_each_step(
      [&](const backend::Executable& executable, const backend::Bindings& bindings, bool follows_barrier) {
        if (follows_barrier) commands.barrier();
        for (int64_t part = 0; part < executable.parts; ++part)
          Executable::of(executable).dispatch(commands, bindings, part);
      });
  commands.barrier();
}

}  // namespace pumice::vulkan
