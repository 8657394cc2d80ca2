#pragma once

// What the standard library lacks. Only this and host.h call the operating system.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>

namespace pumice {

/// Replaces a leading "~" with the home folder, as a shell would.
std::filesystem::path with_home_expanded(const std::filesystem::path& path);

/// Does nothing where there is no `fork`.
void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Zeroed memory straight from the system, which takes up none until it is touched. It has large pages where
/// the system gives them, because those take far fewer faults and misses.
class Pages {
 public:
  /// Throws OutOfMemory.
  explicit Pages(int64_t bytes);

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* mapping) const;
  };

  std::unique_ptr<void, Unmap> mapping_{nullptr, {0}};
  std::byte* data_;
  int64_t size_;
};

}  // namespace pumice
