#pragma once

#include "base/error.h"

namespace pumice::tile {

/// A mistake in a program, or inputs that do not fit it. The message has the line and the column, and
/// quotes the line with a caret under the place.
struct SourceError : InvalidArgument {
  using InvalidArgument::InvalidArgument;
};

}  // namespace pumice::tile
