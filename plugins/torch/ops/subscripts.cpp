#include "ops/subscripts.h"

namespace pumice::pytorch {
namespace {

/// An index tensor for each dimension, or none for one that is kept. Masks become their coordinates.
std::vector<Tensor> index_for_each_dim(const Tensor& self, const Indices& given) {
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

}  // namespace

// NumPy's rule: the indices' dimensions replace the indexed ones if those are adjacent, or else go first.
Subscripted apply_indices(const Tensor& self, const Indices& given) {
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
  return {source, subscripts};
}

}  // namespace pumice::pytorch
