#include "base/platform.h"

#ifndef _WIN32
#include <pthread.h>
#endif

#include <cstdlib>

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

void after_fork_in_child([[maybe_unused]] void (*call)()) {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, call);
#endif
}

}  // namespace pumice
