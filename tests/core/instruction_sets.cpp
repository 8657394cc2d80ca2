// Prints the instruction sets that the CPU's kernels can use here, so that the tests can be run on each.

#include <fmt/ranges.h>

#include "cpu/simd/instructions.h"

int main() {
  fmt::print("{}\n", fmt::join(pumice::cpu::simd::instruction_sets(), " "));
}  // NOLINT(bugprone-exception-escape)
