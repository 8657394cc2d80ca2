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
  /// An empty `folder` keeps nothing. The oldest entries are removed to keep within `byte_limit`, which each
  /// other process that is writing may overshoot by an eighth.
  DiskCache(std::filesystem::path folder, uintmax_t byte_limit)
      : folder_(std::move(folder)), byte_limit_(byte_limit) {}

  bool is_empty() const;

  std::optional<std::string> load(const Digest& key) const;
  void store(const Digest& key, std::string_view blob) const;

 private:
  std::filesystem::path path_of(const Digest& key) const;
  void trim_to(uintmax_t bytes) const;

  std::filesystem::path folder_;
  uintmax_t byte_limit_;
  mutable std::mutex mutex_;
  /// What may still be stored before the folder is looked at again.
  mutable uintmax_t room_ = 0;
};

}  // namespace pumice
