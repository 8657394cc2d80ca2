#pragma once

#include "tile/source.h"

namespace pumice::tile {

struct Token {
  enum class Kind : uint8_t {
    Name,  ///< Starts in upper case: a tensor or a dimension.
    Word,  ///< Starts in lower case: an index, a function or a keyword.
    Integer,
    Real,
    Symbol,
    End,
  };

  Kind kind;
  std::string_view text;
  Location location;

  Location end() const { return location + text.size(); }
};

/// The first token at or after `from`, past blanks and comments.
Token token_at(const Source& source, Location from);

}  // namespace pumice::tile
