#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace pumice {

#if defined(_WIN32)
inline constexpr const char* kSystemName = "windows";
#elif defined(__APPLE__)
inline constexpr const char* kSystemName = "darwin";
#else
inline constexpr const char* kSystemName = "linux";
#endif

/// The machine, as far as this process may use it.
struct Host {
  /// Either may be empty.
  std::string processor;
  std::string vendor;
  /// Threads that share a core count once, because one keeps its vector units busy.
  int cores = 1;
  int64_t memory_bytes = 0;
  /// Of the second level, for one core.
  int64_t cache_bytes = 512 << 10;
};

Host describe_host();

/// Linux lets a process use the registers of Intel's AMX only once it has asked.
bool offers_matrix_registers();
bool enable_matrix_registers();

/// What Linux's control groups allow a process.
struct Quota {
  std::optional<int> cores;
  std::optional<int64_t> memory_bytes;
};

/// The tightest limits on the groups that the file `membership` lists, and on those above them, in a
/// hierarchy of either version that is mounted at `root`.
Quota read_quota(const std::filesystem::path& membership, const std::filesystem::path& root);

}  // namespace pumice
