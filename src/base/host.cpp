#include "base/host.h"

#if defined(_WIN32)
#include <windows.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#else
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>
#include <vector>

#include "base/dims.h"
#include "base/text.h"

namespace pumice {
namespace {

/// Number `position` of those that start a file, if it is positive. A lack of limit is written "max" or -1.
std::optional<int64_t> number_in(const std::filesystem::path& file, int position = 0) {
  std::ifstream stream(file);
  int64_t number = 0;
  for (int index = 0; index <= position; ++index) stream >> number;
  return stream && number > 0 ? std::optional(number) : std::nullopt;
}

void tighten(Quota& quota, const std::filesystem::path& group) {
  const auto share = [&](std::optional<int64_t> time, std::optional<int64_t> period) {
    if (time && period)
      quota.cores =
          static_cast<int>(std::min<int64_t>(quota.cores.value_or(INT32_MAX), ceil_div(*time, *period)));
  };
  share(number_in(group / "cpu.max"), number_in(group / "cpu.max", 1));
  share(number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us"));
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    if (const auto bytes = number_in(group / file))
      quota.memory_bytes = std::min(quota.memory_bytes.value_or(INT64_MAX), *bytes);
  }
}

}  // namespace

Quota read_quota(const std::filesystem::path& membership, const std::filesystem::path& root) {
  Quota quota;
  std::ifstream lines(membership);
  // Each line is number:controllers:path. The second version names no controllers, and has one folder for
  // all.
  for (std::string number, controllers, path;
       std::getline(std::getline(std::getline(lines, number, ':'), controllers, ':'), path);) {
    std::filesystem::path group = root / controllers;
    tighten(quota, group);
    for (const std::filesystem::path& part : std::filesystem::path(path).relative_path())
      tighten(quota, group /= part);
  }
  return quota;
}

#if defined(__linux__) && defined(__x86_64__)

// Older headers lack these.
constexpr int kGetOfferedState = 0x1021;
constexpr int kRequestState = 0x1023;
constexpr int kTileData = 18;

bool offers_matrix_registers() {
  uint64_t offered = 0;
  return syscall(SYS_arch_prctl, kGetOfferedState, &offered) == 0 && (offered >> kTileData & 1) != 0;
}
bool enable_matrix_registers() { return syscall(SYS_arch_prctl, kRequestState, kTileData) == 0; }

#else

bool offers_matrix_registers() { return false; }
bool enable_matrix_registers() { return false; }

#endif

#if defined(_WIN32)

Host describe_host() {
  Host host;
  const auto from_registry = [](const char* name) {
    std::array<char, 256> text{};
    DWORD size = text.size();
    RegGetValueA(HKEY_LOCAL_MACHINE, R"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)", name, RRF_RT_REG_SZ,
                 nullptr, text.data(), &size);
    return std::string(trim(text.data()));
  };
  host.processor = from_registry("ProcessorNameString");
  host.vendor = from_registry("VendorIdentifier");
  MEMORYSTATUSEX memory{sizeof memory};
  GlobalMemoryStatusEx(&memory);
  host.memory_bytes = static_cast<int64_t>(memory.ullTotalPhys);

  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes /
                                                          sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  GetLogicalProcessorInformation(parts.data(), &bytes);
  int cores = 0;
  for (const auto& part : parts) {
    if (part.Relationship == RelationProcessorCore && (part.ProcessorMask & allowed) != 0) ++cores;
    if (part.Relationship == RelationCache && part.Cache.Level == 2) host.cache_bytes = part.Cache.Size;
  }
  host.cores = std::max(cores, 1);
  return host;
}

#elif defined(__APPLE__)

Host describe_host() {
  const auto ask = [](const char* name, auto answer) {
    size_t size = sizeof answer;
    sysctlbyname(name, &answer, &size, nullptr, 0);
    return answer;
  };
  Host host;
  host.processor = ask("machdep.cpu.brand_string", std::array<char, 256>{}).data();
  host.vendor = ask("machdep.cpu.vendor", std::array<char, 256>{"Apple"}).data();
  host.cores = ask("hw.physicalcpu", host.cores);
  host.memory_bytes = ask("hw.memsize", host.memory_bytes);
  // On Apple's own processors a cluster of cores shares one.
  host.cache_bytes = std::min<int64_t>(ask("hw.l2cachesize", host.cache_bytes), 2 << 20);
  return host;
}

#else

Host describe_host() {
  Host host;
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line) && !line.empty();) {
    const std::string_view value = trim(std::string_view(line).substr(line.find(':') + 1));
    if (line.starts_with("model name")) host.processor = value;
    if (line.starts_with("vendor_id")) host.vendor = value;
  }

  std::array<cpu_set_t, 8> allowed{};
  sched_getaffinity(0, sizeof allowed, allowed.data());
  std::set<int64_t> cores;
  for (int thread = 0; thread < std::ssize(allowed) * CPU_SETSIZE; ++thread) {
    if (!CPU_ISSET_S(thread, sizeof allowed, allowed.data())) continue;
    const std::filesystem::path folder = fmt::format("/sys/devices/system/cpu/cpu{}", thread);
    int64_t first_sibling = thread;
    std::ifstream(folder / "topology/thread_siblings_list") >> first_sibling;
    if (cores.empty())
      host.cache_bytes = number_in(folder / "cache/index2/size").value_or(host.cache_bytes >> 10) << 10;
    cores.insert(first_sibling);
  }
  const Quota quota = read_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  host.cores = std::clamp(static_cast<int>(cores.size()), 1, quota.cores.value_or(INT32_MAX));
  host.memory_bytes = std::min(int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE),
                               quota.memory_bytes.value_or(INT64_MAX));
  return host;
}

#endif

}  // namespace pumice
