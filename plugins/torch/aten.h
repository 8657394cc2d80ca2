#pragma once

// PyTorch's headers, in one place so that they can be precompiled.

#include <ATen/ATen.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/NativeFunctions.h>
#include <ATen/TensorIterator.h>
#include <aten_checks.h>
#include <torch/library.h>
