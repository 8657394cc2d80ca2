#include "base/disk_cache.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <tuple>
#include <vector>

#include "base/files.h"

namespace pumice {
namespace fs = std::filesystem;
namespace {

// An entry is the hex digest of its blob, then the blob.
constexpr size_t kChecksumSize = 32;
constexpr const char* kExtension = ".pumice-cache";

}  // namespace

bool DiskCache::is_empty() const {
  std::error_code missing;
  return fs::is_empty(folder_, missing) || missing;
}

fs::path DiskCache::path_of(const Digest& key) const { return folder_ / (key.hex() + kExtension); }

std::optional<std::string> DiskCache::load(const Digest& key) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(path_of(key), std::ios::binary).rdbuf();
  const std::string_view entry = contents.view();
  if (entry.size() < kChecksumSize) return std::nullopt;
  const std::string_view blob = entry.substr(kChecksumSize);
  if (!entry.starts_with(Digest::of(blob).hex())) return std::nullopt;
  return std::string(blob);
}

void DiskCache::store(const Digest& key, std::string_view blob) const {
  const uintmax_t size = kChecksumSize + blob.size();
  if (folder_.empty() || size > byte_limit_) return;
  const std::scoped_lock lock(mutex_);
  if (size > room_) {
    room_ = std::max(size, byte_limit_ / 8);
    trim_to(byte_limit_ - room_);
  }
  room_ -= size;
  std::ignore = replace_file(path_of(key), Digest::of(blob).hex().append(blob));
}

void DiskCache::trim_to(uintmax_t bytes) const {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (fs::directory_iterator it(folder_, ignored), end; it != end; it.increment(ignored)) {
    if (it->path().extension() == kExtension) entries.emplace_back(it->last_write_time(ignored), it->path());
  }
  std::ranges::sort(entries, std::greater());
  uintmax_t total = 0;
  for (const auto& [written, path] : entries) {
    std::error_code vanished;
    const uintmax_t size = fs::file_size(path, vanished);
    total += vanished ? 0 : size;
    if (total > bytes) fs::remove(path, ignored);
  }
}

}  // namespace pumice
