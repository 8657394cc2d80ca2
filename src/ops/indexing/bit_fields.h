#pragma once

#include "ops/map.h"

// Integers of 2 or 4 bits that share the bytes of a vector, in row-major order and from each byte's low end.
namespace pumice::ops {

/// The low `bits` of `x`, with their sign if `holder` is int8.
inline Value low_field(Value x, int bits, DType holder) {
  const Value field = x & ((1 << bits) - 1);
  return holder == DType::I8 ? field - (field & (1 << (bits - 1))) * 2 : field;
}

/// A new tensor with a byte for each. The dtype of `bytes` says whether they have a sign.
View unpack_fields(Stream& stream, const View& bytes, int bits, const Dims& shape);
void pack_fields(Stream& stream, const View& bytes, int bits, const View& fields);

}  // namespace pumice::ops
