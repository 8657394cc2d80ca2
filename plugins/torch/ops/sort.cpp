#include "ops/reductions/sort.h"

#include "dispatch/define.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;

void sort(const Outputs& out, const Tensor& self, std::optional<bool> /*stable*/, int64_t dim,
          bool descending) {
  ops::sort(stream(), at_least_1d(out[0]), at_least_1d(out[1]), at_least_1d(self), wrap_dim(dim, self),
            descending);
}

void top_k(const Outputs& out, const Tensor& self, int64_t /*k*/, int64_t dim, bool largest) {
  sort(out, self, true, dim, largest);
}

Tensor search_sorted(const Tensor& sequence, const Tensor& values, bool as_int32, bool right,
                     std::optional<std::string_view> side, const std::optional<Tensor>& sorter) {
  TORCH_CHECK(!side || side == "right" || (side == "left" && !right),
              "searchsorted: side must be 'left' or 'right', and agree with right, but got '",
              side.value_or(""), "'");
  const at::ScalarType type = at::promote_types(sequence.scalar_type(), values.scalar_type());
  const Tensor sorted = sorter && sorter->defined() ? sequence.gather(-1, *sorter) : sequence;
  const Tensor out =
      at::empty(values.sizes(), at::dtype(as_int32 ? at::kInt : at::kLong).device(kDeviceType));
  ops::search_sorted(stream(), view_of(out), view_of(sorted.to(type)), view_of(values.to(type)),
                     right || side == "right");
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  structured<structured_sort_stable>(m, "sort.stable", sort);
  structured<structured_topk>(m, "topk", top_k);
  define(m, "searchsorted.Tensor", search_sorted, {.keeps_dtype = false});
}

}  // namespace pumice::pytorch
