#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pumice::cpu::simd {

/// The sets that this processor has and Pumice has kernels for, best first.
std::vector<std::string_view> instruction_sets();

/// Makes the kernels use the set called `wanted`, or the best if that is empty, and gives its name. No kernel
/// may have been made. Throws InvalidArgument if it is not one of `instruction_sets`.
std::string_view choose_instructions(const std::string& wanted);

/// Whether the chosen set multiplies bfloat16 as it is stored.
bool has_bfloat16_products();
bool has_chosen_matrix_units();
/// Whether the system has also allowed them, which this asks of it.
bool uses_matrix_units();

}  // namespace pumice::cpu::simd
