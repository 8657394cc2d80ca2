#include "ops/map.h"

#include "base/check.h"

namespace pumice::ops {
namespace {

bool must_move_as_bits(const Stream& stream, DType dtype) {
  return dtype == DType::F64 && !stream.capabilities().float64;
}

View as_bits(View view) {
  view.dtype = DType::I64;
  return view;
}

}  // namespace

View empty(Stream& stream, DType dtype, const Dims& shape) {
  return View::contiguous(stream.allocate(shape.product() * size_of(dtype)), dtype, shape);
}

void copy(Stream& stream, const View& out, const View& source) {
  if (out.dtype == source.dtype && must_move_as_bits(stream, out.dtype)) {
    copy(stream, as_bits(out), as_bits(source));
    return;
  }
  map(stream, "copy", out, [&](Expression& element) { return element.read(source); });
}

void fill(Stream& stream, const View& out, Scalar value) {
  if (must_move_as_bits(stream, out.dtype)) {
    fill(stream, as_bits(out), value.bits(DType::F64));
    return;
  }
  if (out.dtype == DType::Bool) value = value.as<bool>();
  map(stream, "fill", out, [&](Expression& element) { return element.argument(value, out.dtype); });
}

void arange(Stream& stream, const View& out, Scalar start, Scalar step) {
  // In float32, a long range would drift from the host's.
  const DType wide = stream.capabilities().float64 ? DType::F64 : out.dtype;
  const DType type = is_float(out.dtype) ? wide : DType::I64;
  map(stream, "arange", out, [&](Expression& element) {
    return element.argument(start, type) +
           element.read(View::positions(out.shape)) * element.argument(step, type);
  });
}

void require_shape(std::string_view name, std::string_view role, const View& view, const Dims& shape) {
  if (view.shape != shape) {
    fail("{}: expected {} to have shape {}, but it has {}", name, role, to_string(shape),
         to_string(view.shape));
  }
}

}  // namespace pumice::ops
