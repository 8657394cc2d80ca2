#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pumice::vulkan {

/// Compiles a compute shader to SPIR-V for Vulkan 1.2, or for 1.3 if it has workgroup matrices. Thread-safe.
/// Pumice writes all of its shaders, so a rejected one is an InternalError.
std::vector<uint32_t> compile_glsl(const std::string& source);

/// The first compile builds glslang's tables, which takes as long as fifty others. This starts that on a
/// thread.
void warm_up_glsl_compiler();
/// Ends that thread. Call it before a fork, or the child would join whichever of its own takes the same
/// place.
void finish_warming_up();

/// Changes whenever the same source might compile differently.
std::string glsl_compiler_version();

}  // namespace pumice::vulkan
