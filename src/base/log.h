#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <utility>

#include "base/settings.h"

namespace pumice {

/// One line on standard error.
template <class... Args>
void notify(fmt::format_string<Args...> message, Args&&... args) {
  std::fputs(fmt::format("pumice: {}\n", fmt::format(message, std::forward<Args>(args)...)).c_str(), stderr);
}

inline bool debugging(DebugLevel level) { return settings().debug >= level; }

}  // namespace pumice
