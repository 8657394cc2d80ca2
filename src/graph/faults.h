#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pumice::graph {

/// The number, never zero, by which a kernel asks the host to raise `message`.
uint32_t fault_code(std::string_view message);

std::string fault_message(uint32_t code);

/// The code of a kernel that finds that the driver ended one of its loops early.
inline constexpr uint32_t kLoopWasCut = UINT32_MAX;

}  // namespace pumice::graph
