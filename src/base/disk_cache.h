#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/digest.h"

namespace pumice {

/// Blobs in a folder, a file each, that threads and processes may share. It never throws: a missing,
/// damaged or read-only cache only costs time.
class DiskCache {
 public:
  /// An empty `folder` keeps nothing. Before the first store, the oldest entries past `byte_limit` are
  /// removed.
  DiskCache(std::filesystem::path folder, uintmax_t byte_limit)
      : folder_(std::move(folder)), byte_limit_(byte_limit) {}

  bool is_empty() const;

  std::optional<std::string> load(const Digest& key) const;
  void store(const Digest& key, std::string_view blob) const;

 private:
  std::filesystem::path path_of(const Digest& key) const;
  void trim() const;

  std::filesystem::path folder_;
  uintmax_t byte_limit_;
  mutable std::once_flag trimmed_;
};

}  // namespace pumice
