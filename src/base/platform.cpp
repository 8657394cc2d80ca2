#include "base/platform.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#include <sys/mman.h>
#endif

#include <cstdlib>

#include "base/check.h"
#include "base/text.h"

namespace pumice {

std::filesystem::path with_home_expanded(const std::filesystem::path& path) {
#ifdef _WIN32
  const wchar_t* const home = _wgetenv(L"USERPROFILE");
#else
  const char* const home = std::getenv("HOME");
#endif
  return home != nullptr && !path.empty() && *path.begin() == "~" ? home / path.lexically_relative("~")
                                                                  : path;
}

void around_fork([[maybe_unused]] void (*before)(), [[maybe_unused]] void (*in_parent)(),
                 [[maybe_unused]] void (*in_child)()) {
#ifndef _WIN32
  pthread_atfork(before, in_parent, in_child);
#endif
}

Pages::Pages(int64_t bytes) : size_(bytes) {
  constexpr size_t kLargePage = 2 << 20;
  const auto wanted = static_cast<size_t>(bytes);
  const size_t alignment = wanted >= kLargePage ? kLargePage : 1;
  size_t room = wanted + alignment;
#ifdef _WIN32
  void* start = VirtualAlloc(nullptr, room, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
#else
  void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) start = nullptr;
#endif
  require<OutOfMemory>(start != nullptr, "the system refused {} of memory", format_bytes(bytes));
  mapping_ = {start, {room}};
  data_ = static_cast<std::byte*>(std::align(alignment, wanted, start, room));
#ifdef MADV_HUGEPAGE
  if (alignment == kLargePage) madvise(data_, wanted, MADV_HUGEPAGE);
#endif
}

void Pages::Unmap::operator()(void* mapping) const {
#ifdef _WIN32
  VirtualFree(mapping, 0, MEM_RELEASE);
#else
  munmap(mapping, bytes);
#endif
}

}  // namespace pumice
