#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pumice::graph {

/// The number, never zero, by which a kernel asks the host to raise `message`.
uint32_t fault_code(std::string_view message);

std::string fault_message(uint32_t code);

}  // namespace pumice::graph
