#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/digest.h"

namespace pumice {

/// Blobs in a folder, a file each, that threads and processes may share. It never throws: a missing,
/// damaged or read-only cache only costs time.
class DiskCache {
 public:
  /// An empty `folder` keeps nothing. If it holds over `byte_limit`, the oldest entries are removed.
  DiskCache(std::filesystem::path folder, uintmax_t byte_limit);

  std::optional<std::string> load(const Digest& key) const;
  void store(const Digest& key, std::string_view blob) const;

 private:
  std::filesystem::path path_of(const Digest& key) const;
  void trim(uintmax_t byte_limit) const;

  std::filesystem::path folder_;
};

}  // namespace pumice
