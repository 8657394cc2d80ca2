#include "ops/training/loss_scaling.h"

#include "base/check.h"
#include "ops/elementwise/formulas.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {

void unscale(Stream& stream, std::span<const View> gradients, const View& inverse_scale,
             const View& overflowed) {
  for (const View& gradient : gradients) {
    require(is_float(gradient.dtype), "unscale: expected floats, but got {}", name_of(gradient.dtype));
  }
  if (gradients.empty()) return;
  // Each gradient has a flag of its own, out of the others' reach, so that all can share a dispatch.
  constexpr int64_t kSpacing = graph::Access::kAlignment / sizeof(float);
  const View spaced = empty(stream, DType::F32, {std::ssize(gradients), kSpacing});
  const View flags = spaced.select(1, 0);
  fill(stream, spaced, 0);
  for (int64_t index = 0; index < std::ssize(gradients); ++index) {
    const View& gradient = gradients[index];
    const View flag = flags.select(0, index);
    for_each(stream, "unscale", gradient, [&](Expression& element) {
      const Value value = element.read(gradient);
      element.write(flag, 1, {.guard = !is_finite(value), .bounds = flag.span()});
      element.write(gradient, value * element.read(inverse_scale));
    });
  }
  reduce(stream, {"unscale",
                  flags,
                  {0},
                  {Reducer::Max},
                  [&](Expression& at) { at.yield(at.read(flags)); },
                  [&](Expression& all) {
                    const Value any = all.given(0, DType::F32);
                    all.write(overflowed, where(any, 1, all.read(overflowed)));
                  }});
}

void update_scale(Stream& stream, const View& scale, const View& streak, const View& overflowed,
                  const ScaleSchedule& schedule) {
  for_each(stream, "update_scale", scale, [&](Expression& at) {
    const Value failed = at.read(overflowed) != 0;
    const Value steps = at.read(streak) + 1;
    const Value is_due = steps == at.argument(schedule.interval, DType::I64);
    const Value now = at.read(scale);
    const Value larger = now * at.argument(schedule.growth, scale.dtype);
    const Value smaller = now * at.argument(schedule.backoff, scale.dtype);
    at.write(scale, where(failed, smaller, where(is_due & is_finite(larger), larger, now)));
    at.write(streak, where(failed | is_due, 0, steps));
  });
}

}  // namespace pumice::ops
