#pragma once

#include "ops/map.h"

namespace pumice::ops {

/// Reverses the first `lengths` elements along `dim`, and keeps the rest. The lengths broadcast to the input.
/// A bad one gives an error at the next synchronisation.
inline void reverse_prefixes(Stream& stream, std::string_view name, const View& out, const View& input,
                             int dim, const View& lengths) {
  map(stream, name, out, [&](Expression& at) {
    const Value length = at.read(lengths);
    const Value is_valid = at.check_index(length, input.shape[dim] + 1, name);
    const Value step = at.coordinate(dim);
    const Value is_reversed = is_valid & (step < length);
    const Value source = where(is_reversed, length.to(step.type()) - 1 - step, step);
    return at.read(input.slice(dim, 0, 1), {.shift = source * at.stride(input, dim), .bounds = input.span()});
  });
}

}  // namespace pumice::ops
