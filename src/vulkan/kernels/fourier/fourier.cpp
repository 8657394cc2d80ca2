#include <fmt/ranges.h>

#include <set>

#include "graph/radices.h"
#include "vulkan/kernels/common/glsl_types.h"
#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"

namespace pumice::vulkan {
namespace {

constexpr int64_t kMostFourierThreads = 256;
/// A thread's share of a group's points, in bytes, unless one row is more.
constexpr int64_t kPointBytesInAThread = 64;

/// GLSL for all the powers of the root of unity of this order.
std::string list_roots(int order, DType type) {
  std::vector<std::string> roots;
  for (int power = 0; power < order; ++power) {
    const std::complex<double> root = graph::root_of_unity(power, order);
    roots.push_back(fmt::format("Point({0:.17e}{2}, {1:.17e}{2})", root.real(), root.imag(),
                                type == DType::F64 ? "lf" : ""));
  }
  return fmt::format("Point[]({})", fmt::join(roots, ", "));
}

void write_passes(KernelWriter& out, int64_t points, DType type) {
  const std::vector<int> radices = graph::radices_of(points);
  for (const int radix : std::set(radices.begin(), radices.end())) {
    if (radix % 2 == 0) continue;
    out.define(fmt::format("ROOTS_{}", radix), list_roots(radix, type));
    out.include("fourier/odd_butterfly.glsl", std::to_string(radix));
  }
  std::string calls;
  for (int64_t span = 1; const int radix : radices) {
    const std::string pass = fmt::format("pass{}", span);
    out.define(pass + "_RADIX", radix);
    out.define(pass + "_SPAN", span);
    out.include("fourier/pass.glsl", pass);
    calls += pass + "();";
    span *= radix;
  }
  out.define("PASSES", calls);
}

}  // namespace

Dispatches lower(const graph::Fourier& fourier, const graph::Fourier::Ports& ports, const Target& target) {
  const DType type = yield_types(ports.load).front();
  const int64_t points = fourier.points(ports);
  const int64_t point_bytes = 2 * size_of(type);
  // With the gaps, and odd, so that neither a pass's strides nor the rows keep to a few banks.
  const int64_t pitch = (points + points / 16 + 1) | 1;
  const int64_t threads = std::min(kMostFourierThreads, target.device.max_group_threads);
  const int64_t room = target.device.shared_memory_bytes / point_bytes - (points / 2 + 1);
  const int64_t rows = std::clamp<int64_t>(
      std::min(threads * kPointBytesInAThread / (points * point_bytes), room / pitch), 1, threads);

  KernelWriter out(graph::Fourier::kName);
  write_port(out, "x", ports.load);
  write_port(out, "y", ports.store, {std::vector(fourier.form == graph::Fourier::ToReal ? 1 : 2, type)});
  out.define("x_ALONG_ROWS", Indexing(ports.load).faster_axis(0, 1));
  out.define("y_ALONG_ROWS", Indexing(ports.store).faster_axis(0, 1));
  out.define("FROM_REAL", fourier.form == graph::Fourier::FromReal);
  out.define("TO_REAL", fourier.form == graph::Fourier::ToReal);
  out.define("Real", glsl_type(type).scalar);
  out.define("Point", type == DType::F64 ? "dvec2" : "vec2");
  out.define("HALF_PI", type == DType::F64 ? "1.5707963267948966lf" : "1.57079632679");
  out.define("SQRT_HALF", type == DType::F64 ? "0.7071067811865476lf" : "0.70710678119");
  out.define("THREADS", threads);
  out.define("ROWS", rows);
  out.define("POINTS", points);
  out.define("PITCH", pitch);
  out.uint_argument("rows", ports.load.axis_size(0));
  out.include("fourier/points.glsl");
  write_passes(out, points, type);
  out.include("fourier/fourier.glsl");
  return {out.finish(ceil_div(ports.load.axis_size(0), rows))};
}

}  // namespace pumice::vulkan
