#pragma once

#include <filesystem>

#include "backend/adapter.h"
#include "backend/tuning.h"

/// The file in which `pumice tune` keeps its winners. docs/tuning.md gives the format.
namespace pumice::runtime {

/// The winners for this device and driver. A missing file has none.
/// Throws InvalidArgument, with the path and the cause, for a file that is damaged or of a newer version.
backend::Winners load_winners(const std::filesystem::path& file, const backend::Adapter& adapter);

/// Adds `winners` to those in the file. If it throws, the file is as it was.
void save_winners(const std::filesystem::path& file, const backend::Adapter& adapter,
                  const backend::Winners& winners);

}  // namespace pumice::runtime
