#pragma once

#include <string>

#include "cpu/ports/assembler.h"

namespace pumice::cpu {

/// A line for each step, for PUMICE_DEBUG.
std::string list_steps(const Assembly& assembly, std::span<const Track> tracks);

}  // namespace pumice::cpu
