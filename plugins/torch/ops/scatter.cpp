// Writing by index.

#include "dispatch/define.h"
#include "ops/subscripts.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;
using ops::Combine;

Combine replacing() {
  return at::globalContext().deterministicAlgorithms() ? Combine::Replace : Combine::Race;
}

Combine combine_named(std::string_view name) {
  if (name == "prod" || name == "multiply") return Combine::Multiply;
  if (name == "amax" || name == "max") return Combine::Max;
  return name == "amin" || name == "min" ? Combine::Min : Combine::Add;
}

Tensor filled(const at::Scalar& value, const Tensor& like) { return at::full({}, value, like.options()); }

/// Where values land along one dimension.
struct Landing {
  /// As `scatter` has it: an index for each value.
  static Landing of_elements(const char* name, const Tensor& self, int64_t dim, const Tensor& index) {
    const View indices = at_least_1d(index);
    return {name, wrap_dim(dim, self), indices, indices.shape};
  }
  /// As `index_add` has it: an index for each slice.
  static Landing of_slices(const char* name, const Tensor& self, int64_t along, const Tensor& index) {
    const int dim = wrap_dim(along, self);
    Dims shape = at_least_1d(self).shape;
    shape[dim] = index.numel();
    return {name, dim, vector_along(index, dim, self), shape};
  }

  void land(const Tensor& target, const Tensor& values, Combine combine) const {
    if (shape.product() == 0) return;
    View source = view_of(values);
    // `scatter` may be given more values than indices.
    if (source.rank() == shape.size()) source.shape = shape;
    const auto [elements, subscripts] = subscript_along(at_least_1d(target), dim, indices, shape);
    ops::scatter(stream(), name, elements, source, subscripts, combine);
  }

  void update(const Tensor& out, const Tensor& self, const Tensor& values, Combine combine) const {
    if (!out.is_same(self)) out.copy_(self);
    land(out, values, combine);
  }

  void reduce(const Tensor& out, const Tensor& self, const Tensor& values, std::string_view reduction,
              bool include_self) const {
    const Combine combine = combine_named(reduction);
    if (!out.is_same(self)) out.copy_(self);
    if (!include_self && combine >= Combine::Max) {
      // Any of an element's own values is neutral to its extreme.
      land(out, values, Combine::Race);
    } else if (!include_self) {
      land(out, filled(combine == Combine::Multiply, out), Combine::Race);
    }
    land(out, values, combine);
    if (reduction != "mean") return;
    const Tensor counts = at::full_like(out, include_self, at::kInt);
    land(counts, filled(1, counts), Combine::Add);
    out.div_(counts.clamp_min_(1), out.is_floating_point() || out.is_complex()
                                       ? std::nullopt
                                       : std::optional<std::string_view>("floor"));
  }

  const char* name;
  int dim;
  View indices;
  Dims shape;
};

Tensor as_tensor(const Tensor& values, const Tensor& /*like*/) { return values; }
Tensor as_tensor(const at::Scalar& value, const Tensor& like) { return filled(value, like); }

template <class Values, class... Reduction>
void scatter_values(const Outputs& out, const Tensor& self, int64_t dim, const Tensor& index,
                    const Values& values, Reduction... reduction) {
  const Combine combine = std::array{combine_named(reduction)..., replacing()}.front();
  Landing::of_elements("scatter", self, dim, index).update(out[0], self, as_tensor(values, self), combine);
}

void scatter_add(const Outputs& out, const Tensor& self, int64_t dim, const Tensor& index,
                 const Tensor& values) {
  Landing::of_elements("scatter_add", self, dim, index).update(out[0], self, values, Combine::Add);
}

void scatter_reduce(const Outputs& out, const Tensor& self, int64_t dim, const Tensor& index,
                    const Tensor& values, std::string_view reduction, bool include_self) {
  Landing::of_elements("scatter_reduce", self, dim, index)
      .reduce(out[0], self, values, reduction, include_self);
}

void index_copy(const Outputs& out, const Tensor& self, int64_t dim, const Tensor& index,
                const Tensor& values) {
  Landing::of_slices("index_copy", self, dim, index).update(out[0], self, values, replacing());
}

void index_add(const Outputs& out, const Tensor& self, int64_t dim, const Tensor& index, const Tensor& values,
               const at::Scalar& alpha) {
  const Tensor scaled = alpha.equal(1) ? values : values * alpha;
  Landing::of_slices("index_add", self, dim, index).update(out[0], self, scaled, Combine::Add);
}

void index_reduce(const Outputs& out, const Tensor& self, int64_t dim, const Tensor& index,
                  const Tensor& values, std::string_view reduction, bool include_self) {
  Landing::of_slices("index_reduce", self, dim, index).reduce(out[0], self, values, reduction, include_self);
}

void index_put(const Tensor& self, const Indices& indices, const Tensor& values, bool accumulate) {
  TORCH_CHECK(values.dtype() == self.dtype(),
              "Index put requires the source and destination dtypes match, got ", self.scalar_type(),
              " for the destination and ", values.scalar_type(), " for the source.");
  // One value under a mask needs no coordinates, and so no wait.
  const Tensor mask = indices.size() == 1 ? indices[0].value_or(Tensor()) : Tensor();
  if (!accumulate && values.numel() == 1 && mask.defined() && mask.scalar_type() == at::kBool &&
      mask.sizes() == self.sizes()) {
    self.masked_fill_(mask.to(self.device()), values.squeeze());
    return;
  }
  const auto [elements, subscripts] = apply_indices(self, indices);
  View source = view_of(values);
  while (source.rank() > elements.rank() && source.shape[0] == 1) source = source.select(0, 0);
  TORCH_CHECK(at::is_expandable_to(sizes_of(source.shape), sizes_of(elements.shape)),
              "shape mismatch: value tensor of shape ", values.sizes(),
              " cannot be broadcast to indexing result of shape ", sizes_of(elements.shape));
  ops::scatter(stream(), "index_put", elements, source, subscripts, accumulate ? Combine::Add : replacing());
}

Tensor embedding_backward(const Tensor& grad, const Tensor& indices, int64_t rows, int64_t padding_index,
                          bool scale_by_frequency) {
  const auto sum_by_index = [&](const Tensor& values, at::ScalarType type) {
    const Tensor table = at::zeros({rows, values.size(-1)}, values.options().dtype(type));
    const View source = view_of(values);
    const ops::Subscript row{.indices = view_of(indices.unsqueeze(-1)),
                             .size = rows,
                             .stride = table.stride(0),
                             .ignored = padding_index};
    if (rows > 0)
      ops::scatter(stream(), "embedding_backward", view_of(table).select(0, 0).expand(source.shape), source,
                   {&row, 1}, Combine::Add);
    return table;
  };
  const Tensor sums = sum_by_index(grad, at::promote_types(grad.scalar_type(), at::kFloat));
  if (scale_by_frequency)
    sums.div_(sum_by_index(at::ones_like(indices).unsqueeze(-1), at::kInt).clamp_min_(1));
  return sums.to(grad.scalar_type());
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  structured<structured_scatter_src>(m, "scatter.src", scatter_values<Tensor>);
  structured<structured_scatter_value>(m, "scatter.value", scatter_values<at::Scalar>);
  structured<structured_scatter_reduce>(m, "scatter.reduce", scatter_values<Tensor, std::string_view>);
  structured<structured_scatter_value_reduce>(m, "scatter.value_reduce",
                                              scatter_values<at::Scalar, std::string_view>);
  structured<structured_scatter_add>(m, "scatter_add", scatter_add);
  structured<structured_scatter_reduce_two>(m, "scatter_reduce.two", scatter_reduce);
  structured<structured_index_copy>(m, "index_copy", index_copy);
  structured<structured_index_add>(m, "index_add", index_add);
  structured<structured_index_reduce>(m, "index_reduce", index_reduce);
  define(m, "_index_put_impl_", index_put);
  define(m, "embedding_dense_backward", embedding_backward);
}

}  // namespace pumice::pytorch
