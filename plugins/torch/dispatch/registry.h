#pragma once

#include <functional>

#include "dispatch/outputs.h"

namespace pumice::pytorch {

/// A call's arguments in the schema's order, without its `out=` ones.
using Arguments = c10::ArrayRef<c10::IValue>;
using Kernel = std::function<void(Arguments, Outputs&)>;

/// Registers `kernel` for the operator `name`, such as "add.Tensor", and for its in-place and `out=`
/// forms. Before the kernel runs, its tensors are checked to share a device, which is made current.
/// If it throws Unsupported, the operator `on_cpu`, by default the same one, runs on the CPU instead.
///
/// Operators are defined through define.h or pointwise.h, rather than with this.
void register_kernel(torch::Library& library, const char* name, Kernel kernel, const char* on_cpu = nullptr);

/// Likewise, for a functional operator of another library, which need not have been loaded yet.
void register_extension(torch::Library& library, const char* name, Kernel kernel);

/// The one device of a call's tensors. As with CUDA, a CPU scalar may be among them.
at::Device common_device(const c10::FunctionSchema& schema, Arguments arguments);

}  // namespace pumice::pytorch
