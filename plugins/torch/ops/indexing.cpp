// Reading by index or mask.

#include <ATen/EmptyTensor.h>

#include <ranges>

#include "dispatch/define.h"
#include "ops/indexing/concatenation.h"
#include "ops/subscripts.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;

void concatenate(const Outputs& outputs, const std::vector<Tensor>& parts, int64_t along) {
  const View out = view_of(outputs[0]);
  if (out.numel() == 0) return;
  const int dim = wrap_dim(along, outputs[0]);
  // Converted first, so that an unsupported part leaves nothing queued.
  std::vector<View> views;
  for (const Tensor& part : parts) {
    if (part.numel() > 0) views.push_back(view_of(part));
  }
  ops::concatenate(stream(), out, views, dim);
}

Tensor flip(const Tensor& self, at::IntArrayRef dims) {
  View source = view_of(self);
  for (const int64_t dim : dims.empty() ? Dims() : wrap_dims(dims, self.dim()))
    source = source.flip(static_cast<int>(dim));
  const Tensor out = at::empty_like(self);
  ops::copy(stream(), view_of(out), source);
  return out;
}

/// PyTorch's own composition, whose result would not stay channels-last.
template <Tensor (*kShuffle)(const Tensor&, int64_t)>
Tensor keeping_format(const Tensor& self, int64_t factor) {
  return kShuffle(self, factor).contiguous(self.suggest_memory_format());
}

void gather_along(const char* name, const View& out, const View& source, int dim, const View& indices) {
  const auto [elements, subscripts] = subscript_along(source, dim, indices, out.shape);
  ops::gather(stream(), name, out, elements, subscripts);
}

void gather(const Outputs& out, const Tensor& self, int64_t dim, const Tensor& index) {
  if (index.numel() == 0) return;
  gather_along("gather", at_least_1d(out[0]), at_least_1d(self), wrap_dim(dim, self), at_least_1d(index));
}

Tensor index_select(const Tensor& self, int64_t along, const Tensor& index) {
  TORCH_CHECK_INDEX(index.dim() <= 1, "index_select(): Index is supposed to be a vector");
  TORCH_CHECK(index.scalar_type() == at::kLong || index.scalar_type() == at::kInt,
              "index_select(): Expected dtype int32 or int64 for index");
  TORCH_CHECK_INDEX(self.dim() > 0 || index.numel() == 1,
                    "index_select(): Index to scalar can have only 1 value, got ", index.numel());
  const int dim = wrap_dim(along, self);
  Dims shape = dims_of(self.sizes());
  if (!shape.empty()) shape[dim] = index.numel();
  const Tensor out = at::empty(sizes_of(shape), self.options());
  gather_along("index_select", at_least_1d(out), at_least_1d(self), dim, vector_along(index, dim, self));
  return out;
}

/// PyTorch lays it out as an elementwise result of the source and the indices.
Tensor empty_for_index(const Tensor& self, const View& source, std::span<const ops::Subscript> subscripts) {
  const auto is_in_order = [](const ops::Subscript& each) {
    return each.indices.memory_order() == Dims::range(0, each.indices.rank());
  };
  if (self.is_contiguous() && std::ranges::all_of(subscripts, is_in_order))
    return at::empty(sizes_of(source.shape), self.options());
  const auto layout_of = [](const View& view) -> Tensor {
    return at::detail::empty_strided_meta(sizes_of(view.shape), sizes_of(view.strides), at::kByte);
  };
  std::vector<Tensor> operands{layout_of(source)};
  for (const ops::Subscript& each : subscripts | std::views::reverse)
    operands.push_back(layout_of(each.indices));
  return empty_for(operands, self.scalar_type());
}

Tensor index(const Tensor& self, const Indices& indices) {
  const auto [source, subscripts] = apply_indices(self, indices);
  const Tensor out = empty_for_index(self, source, subscripts);
  ops::gather(stream(), "index", view_of(out), source, subscripts);
  return out;
}

/// PyTorch composes this from `index_select`, whose name a bad index would then report.
Tensor embed(const Tensor& table, const Tensor& indices) {
  TORCH_CHECK(table.dim() == 2, "'weight' must be 2-D");
  TORCH_CHECK(indices.scalar_type() == at::kLong || indices.scalar_type() == at::kInt,
              "embedding: expected indices of type Long or Int, but got ", indices.scalar_type());
  const Dims shape = dims_of(indices.sizes()) + Dims{table.size(1)};
  const Tensor out = at::empty(sizes_of(shape), table.options());
  const ops::Subscript row{view_of(indices.unsqueeze(-1)), table.size(0), table.stride(0)};
  ops::gather(stream(), "embedding", view_of(out), view_of(table).select(0, 0), {&row, 1});
  return out;
}

Tensor masked_select(const Tensor& self, const Tensor& mask) {
  TORCH_CHECK(mask.scalar_type() == at::kBool, "masked_select: expected BoolTensor for mask");
  const View source = view_of(self);
  const ops::Selection selection(
      stream(), view_of(mask).expand(dims_of(at::infer_size_dimvector(self.sizes(), mask.sizes()))));
  const Tensor out = at::empty({selection.count()}, self.options());
  selection.take(view_of(out), source);
  return out;
}

Tensor nonzero(const Tensor& self) {
  const View mask = view_of(self);
  const ops::Selection selection(stream(), mask);
  // As elsewhere, each dimension's coordinates are contiguous.
  const Tensor out = at::empty_strided({selection.count(), self.dim()}, {1, selection.count()},
                                       self.options().dtype(at::kLong));
  for (int dim = 0; dim < mask.rank(); ++dim)
    selection.take(view_of(out).select(1, dim), View::coordinates(mask.shape, dim));
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  structured<structured_cat>(m, "cat", concatenate);
  structured<structured_gather>(m, "gather", gather);
  define(m, "flip", flip);
  define(m, "pixel_shuffle", keeping_format<at::native::math_pixel_shuffle>);
  define(m, "pixel_unshuffle", keeping_format<at::native::math_pixel_unshuffle>);
  define(m, "index_select", index_select);
  define(m, "index.Tensor", index);

  define(m, "embedding", embed);
  define(m, "masked_select", masked_select);
  define(m, "nonzero", nonzero, {.keeps_dtype = false});
}

}  // namespace pumice::pytorch
