#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pumice::graph {

/// The number, never zero, by which a kernel asks the host to raise `message`.
uint32_t fault_code(std::string_view message);

/// The code of a kernel that finds that the driver ended one of its loops early.
inline constexpr uint32_t kLoopWasCut = UINT32_MAX;

/// Unless `code` is zero, throws what it stands for: BadIndex, or DeviceError for a loop.
void raise_fault(uint32_t code, std::string_view device);

}  // namespace pumice::graph
