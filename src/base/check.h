#pragma once

#include <fmt/format.h>

#include <source_location>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace pumice {

template <class ErrorType = InvalidArgument, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw ErrorType(fmt::format(message, std::forward<Args>(args)...));
}

template <class ErrorType = InvalidArgument, class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) [[unlikely]] {
    fail<ErrorType>(message, std::forward<Args>(args)...);
  }
}

/// States what Pumice's own code guarantees. Checked in every build.
inline void invariant(bool condition, std::string_view claim,
                      std::source_location where = std::source_location::current()) {
  require<InternalError>(condition, "Pumice has a bug: expected that {} (in {})", claim,
                         where.function_name());
}

}  // namespace pumice
