#include "ops/indexing.h"

#include "dispatch/define.h"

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
  int64_t first = 0;
  for (const View& part : views) {
    ops::copy(stream(), out.slice(dim, first, part.shape[dim]), part);
    first += part.shape[dim];
  }
}

Tensor flip(const Tensor& self, at::IntArrayRef dims) {
  View source = view_of(self);
  for (const int64_t dim : dims.empty() ? Dims() : wrap_dims(dims, self.dim()))
    source = source.flip(static_cast<int>(dim));
  const Tensor out = at::empty_like(self);
  ops::copy(stream(), view_of(out), source);
  return out;
}

void gather_along(const char* name, const View& out, View source, int dim, const View& indices) {
  const ops::Subscript subscript{indices, source.shape[dim], source.strides[dim]};
  source.shape = out.shape;
  source.strides[dim] = 0;
  ops::gather(stream(), name, out, source, {&subscript, 1});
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
  View indices = at_least_1d(index);
  while (indices.rank() < shape.size() - dim) indices = indices.repeat(1, 1);
  gather_along("index_select", at_least_1d(out), at_least_1d(self), dim, indices);
  return out;
}

/// An index tensor for each dimension, or none for one that is kept. Masks become their coordinates.
std::vector<Tensor> index_for_each_dim(const Tensor& self, const std::vector<std::optional<Tensor>>& given) {
  std::vector<Tensor> indices;
  for (const std::optional<Tensor>& entry : given) {
    const Tensor index = entry.value_or(Tensor());
    if (!index.defined() || index.scalar_type() == at::kLong || index.scalar_type() == at::kInt) {
      indices.push_back(index);
      continue;
    }
    TORCH_CHECK_INDEX(index.scalar_type() == at::kBool || index.scalar_type() == at::kByte,
                      "tensors used as indices must be long, int, byte or bool tensors");
    const bool fits = std::ssize(indices) + index.dim() <= self.dim() &&
                      self.sizes().slice(indices.size(), index.dim()) == index.sizes();
    TORCH_CHECK_INDEX(fits, "The shape of the mask ", index.sizes(),
                      " does not match the shape of the indexed tensor ", self.sizes(), " at index ",
                      indices.size());
    for (const Tensor& coordinates : index.nonzero().unbind(1)) indices.push_back(coordinates);
  }
  TORCH_CHECK_INDEX(std::ssize(indices) <= self.dim(), "too many indices for tensor of dimension ",
                    self.dim(), " (got ", indices.size(), ")");
  indices.resize(self.dim());
  return indices;
}

at::DimVector broadcast_indices(at::IntArrayRef so_far, const Tensor& index) {
  TORCH_CHECK_INDEX(at::are_expandable(so_far, index.sizes()),
                    "shape mismatch: indexing tensors could not be broadcast together with shapes ", so_far,
                    ", ", index.sizes());
  return at::infer_size_dimvector(so_far, index.sizes());
}

/// NumPy's rule: the indices' dimensions replace the indexed ones if those are adjacent, or else go first.
Tensor index(const Tensor& self, const std::vector<std::optional<Tensor>>& given) {
  View source = view_of(self);
  const std::vector<Tensor> indices = index_for_each_dim(self, given);
  Dims indexed;
  at::DimVector block;
  std::vector<ops::Subscript> subscripts;
  for (int dim = source.rank() - 1; dim >= 0; --dim) {
    if (!indices[dim].defined()) continue;
    TORCH_CHECK(indices[dim].is_cpu() || indices[dim].device() == self.device(),
                "indices should be either on cpu or on the same device as the indexed tensor (",
                self.device(), ")");
    block = broadcast_indices(block, indices[dim]);
    subscripts.push_back({view_of(indices[dim]), source.shape[dim], source.strides[dim], true});
    source = source.select(dim, 0);
    indexed.push_back(dim);
  }
  TORCH_CHECK_INDEX(!indexed.empty(), "at least one index must be provided");
  const int place = indexed[0] - indexed.back() + 1 == indexed.size() ? static_cast<int>(indexed.back()) : 0;
  for (ops::Subscript& subscript : subscripts) {
    for (int kept = place; kept < source.rank(); ++kept)
      subscript.indices = subscript.indices.repeat(subscript.indices.rank(), 1);
  }
  for (auto size = block.rbegin(); size != block.rend(); ++size) source = source.repeat(place, *size);
  const Tensor out = at::empty(sizes_of(source.shape), self.options());
  ops::gather(stream(), "index", view_of(out), source, subscripts);
  return out;
}

Tensor embedding_backward(const Tensor& grad, const Tensor& indices, int64_t rows, int64_t padding_index,
                          bool scale_by_frequency) {
  const auto sum_by_index = [&](const Tensor& values) {
    const Tensor table = at::empty({rows, values.size(-1)}, values.options());
    ops::sum_by_index(stream(), "embedding_backward", view_of(table), view_of(values), view_of(indices),
                      padding_index);
    return table;
  };
  const Tensor sums = sum_by_index(grad);
  if (scale_by_frequency)
    sums.div_(sum_by_index(at::ones_like(indices, at::kInt).unsqueeze(-1)).clamp_min_(1));
  return sums;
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
  const Tensor out = at::empty({selection.count(), self.dim()}, self.options().dtype(at::kLong));
  for (int dim = 0; dim < mask.rank(); ++dim)
    selection.take(view_of(out).select(1, dim), View::coordinates(mask.shape, dim));
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  structured<structured_cat>(m, "cat", concatenate);
  structured<structured_gather>(m, "gather", gather);
  define(m, "flip", flip);
  define(m, "index_select", index_select);
  define(m, "index.Tensor", index);
  define(m, "embedding_dense_backward", embedding_backward);
  define(m, "masked_select", masked_select);
  define(m, "nonzero", nonzero, {.keeps_dtype = false});
}

}  // namespace pumice::pytorch
