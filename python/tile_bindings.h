#pragma once

#include <nanobind/nanobind.h>

/// Tile functions on arrays in the host's memory.
void define_tile(nanobind::module_& module);
