#pragma once

#include <optional>
#include <span>
#include <vector>

#include "vulkan/kernels/common/indexing.h"

namespace pumice::vulkan {

struct PortForm {
  /// The types of the values that the kernel hands to the port.
  std::vector<DType> given;
  /// The axis along which the kernel would like to take four elements at a time.
  std::optional<int> vector_axis;
  /// The GLSL type that holds `given`, if another port has declared it.
  std::string_view given_type;
  /// Whether the kernel takes singly what is left of a flat axis after its last whole vector.
  bool handles_remainder = false;
  /// See `Indexing::write`.
  Dims least_runs;
};

/// Writes the generated load or store `name`: its cursors (see Indexing), and for a port called `x`:
///
///   x_Yields x_load(x_Cursor at, x_Given given);   // if it yields
///   void x_store(x_Cursor at, x_Given given);
///
/// `given` is left out if nothing is given; then there is only one of the two, and it does the writes.
/// `x_Given` and `x_Yields` are a scalar type for one value,
/// and a struct for several. `x_WIDTH` is 4 if `x_load4` and `x_store4`, which take and return arrays,
/// exist for the vector axis, and otherwise 1. Returns that width.
int write_port(KernelWriter& out, std::string_view name, const graph::Port& port, const PortForm& form = {});

/// For a kernel that does the `read` itself, writes the cursors and:
///
///   uint64_t x_locate(x_Cursor at, out bool inside);
///
/// The address can be loaded from even where the guard, `inside`, is false. Returns how many elements along
/// `axis` are there as one aligned vector with one guard: 1, or a power of two from 4 to `most_width`.
int write_locator(KernelWriter& out, std::string_view name, const graph::Port& port, graph::ValueId read,
                  int axis, int most_width);

/// Declares `x_Yields` alone, for a kernel that does not call the port.
void write_port_types(KernelWriter& out, std::string_view name, const graph::Port& port);

/// The arithmetic types of what `port` yields.
std::vector<DType> yield_types(const graph::Port& port);

/// GLSL for value `number` of `pack`, an `x_Given` or `x_Yields` that holds `count`.
std::string unpack(std::string_view pack, size_t number, size_t count);

}  // namespace pumice::vulkan
