#include "ops/indexing/bit_fields.h"

namespace pumice::ops {

View unpack_fields(Stream& stream, const View& bytes, int bits, const Dims& shape) {
  const int in_byte = 8 / bits;
  require_shape("unpack", "the bytes", bytes, {ceil_div(shape.product(), in_byte)});
  View fields = empty(stream, bytes.dtype, shape);
  map(stream, "unpack", fields, [&](Expression& at) {
    const Value position = at.read(View::positions(shape));
    const Value byte = at.read(bytes.select(0, 0), {.shift = position / in_byte, .bounds = bytes.span()});
    const Value start = (position & (in_byte - 1)).to(DType::I32) * bits;
    return low_field(Expression::apply(graph::Op::ShiftRight, {byte, start}), bits, bytes.dtype);
  });
  return fields;
}

void pack_fields(Stream& stream, const View& bytes, int bits, const View& fields) {
  const int in_byte = 8 / bits;
  const View whole_bytes = empty(stream, DType::U8, {bytes.numel(), in_byte});
  fill(stream, whole_bytes, 0);
  copy(stream, View::contiguous(whole_bytes.storage, DType::U8, fields.shape), fields);
  map(stream, "pack", bytes, [&](Expression& at) {
    Value byte = 0;
    for (int field = 0; field < in_byte; ++field)
      byte = byte + low_field(at.read(whole_bytes.select(1, field)), bits, DType::U8) * (1 << field * bits);
    return byte;
  });
}

}  // namespace pumice::ops
