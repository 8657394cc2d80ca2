#pragma once

#include <map>

#include "aten.h"

namespace pumice::pytorch {

/// Counts a trip to the CPU and warns of the first for each operation. Under PUMICE_STRICT, throws instead.
void note_fallback(const std::string& operation, std::string_view reason);

/// How often each operation has taken that trip in this process.
std::map<std::string, int64_t> fallback_counts();

/// Runs a boxed call on copies of its tensors, and copies the results back.
void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack, std::string_view reason,
                c10::DispatchKey kernel = c10::DispatchKey::CPU);

}  // namespace pumice::pytorch
