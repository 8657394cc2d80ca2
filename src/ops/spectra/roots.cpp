#include "ops/spectra/roots.h"

#include <numbers>

namespace pumice::ops {

Value root_of_unity(Expression& at, Value power, int64_t order, DType type) {
  const DType integer = graph::index_type(4 * order + 1);
  const auto size = static_cast<double>(order);
  // Whole quarters of a turn are taken off in integers, so that they are exact.
  const Value quarters = floor(power.to(type) * at.argument(4 / size, type) + 0.5).to(integer);
  const Value rest = 4 * power.to(integer) - quarters * at.argument(order, integer);
  const Value angle = rest.to(type) * at.argument(std::numbers::pi / 2 / size, type);
  const Value cosine = cos(angle);
  const Value sine = sin(angle);
  const Value is_odd = quarters & 1;
  const Value real = where(is_odd, -sine, cosine);
  const Value root = complex(real, -where(is_odd, cosine, sine));
  return where(quarters & 2, -root, root);
}

}  // namespace pumice::ops
