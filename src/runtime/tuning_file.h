#pragma once

#include <filesystem>

#include "device/adapter.h"
#include "kernels/tuning.h"

/// The file in which `pumice tune` keeps its winners. docs/tuning.md gives the format.
namespace pumice::runtime {

/// The winners for this device and driver. A missing file has none.
/// Throws InvalidArgument, with the path and the cause, for a file that is damaged or of a newer version.
kernels::Winners load_winners(const std::filesystem::path& file, const device::Adapter& adapter);

/// Adds `winners` to those in the file. If it throws, the file is as it was.
void save_winners(const std::filesystem::path& file, const device::Adapter& adapter,
                  const kernels::Winners& winners);

}  // namespace pumice::runtime
