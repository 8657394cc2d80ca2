#include "dispatch/define.h"
#include "ops/indexing/slices.h"
#include "ops/reductions/distinct.h"

namespace pumice::pytorch {
namespace {

using ops::Grouping;
/// The distinct values, each element's place among them, and their counts.
using Distinct = std::tuple<Tensor, Tensor, Tensor>;

Distinct distinct(const Tensor& self, std::optional<int64_t> dim, Grouping grouping) {
  const Tensor rows = dim ? self.movedim(*dim, 0) : self.reshape(-1);
  const View input = at_least_1d(rows);
  const ops::Groups groups = ops::find_distinct(stream(), input, grouping);
  const auto tensor_of = [&](const View& view, at::ScalarType type) {
    Tensor out = at::empty(sizes_of(view.shape), self.options().dtype(type));
    ops::copy(stream(), view_of(out), view);
    return out;
  };
  const Tensor values =
      tensor_of(ops::Slices(input, 0, groups.firsts).gathered(stream(), "unique"), self.scalar_type());
  const Tensor owners = tensor_of(groups.owners, at::kLong);
  return {dim ? values.movedim(0, *dim) : values, dim ? owners : owners.view(self.sizes()),
          tensor_of(groups.counts, at::kLong)};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  define(m, "_unique", [](const Tensor& self) {
    const auto [values, owners, counts] = distinct(self, std::nullopt, Grouping::Sorted);
    return std::tuple(values, owners);
  });
  define(m, "_unique2", [](const Tensor& self) { return distinct(self, std::nullopt, Grouping::Sorted); });
  define(m, "unique_dim",
         [](const Tensor& self, int64_t dim) { return distinct(self, dim, Grouping::Sorted); });
  define(m, "unique_dim_consecutive",
         [](const Tensor& self, int64_t dim) { return distinct(self, dim, Grouping::Runs); });
  define(m, "unique_consecutive",
         [](const Tensor& self, bool /*with_owners*/, bool /*with_counts*/, std::optional<int64_t> dim) {
           return distinct(self, dim, Grouping::Runs);
         });
}

}  // namespace pumice::pytorch
