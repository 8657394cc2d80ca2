// The two products on which pumice/torch/composed/sparse builds PyTorch's.

#include "ops/products/sparse_matmul.h"

#include "bridge.h"
#include "dispatch/fallback.h"

namespace pumice::pytorch {
namespace {

/// A new tensor that `queue` fills, or that `on_cpu` makes if the device lacks its dtype.
Tensor sparse_product(const char* name, const Tensor& like, at::IntArrayRef sizes,
                      const std::function<void(const View&)>& queue, const std::function<Tensor()>& on_cpu) {
  const c10::DeviceGuard guard(like.device());
  const Tensor out = like.new_empty(sizes);
  try {
    with_torch_errors([&] { queue(view_of(out)); });
  } catch (const Unsupported& reason) {
    note_fallback(name, reason.what());
    out.copy_(on_cpu());
  } catch (const InvalidArgument& mistake) {
    TORCH_CHECK(false, mistake.what());
  }
  return out;
}

Tensor sparse_matmul(const Tensor& rows, const Tensor& columns, const Tensor& values, int64_t height,
                     bool is_by_row, const Tensor& dense, std::string_view reduction) {
  using enum ops::Combine;
  const std::array sizes{height, dense.size(1)};
  return sparse_product(
      "pumice::sparse_matmul", dense, sizes,
      [&](const View& out) {
        const ops::Combine extreme = reduction == "amax" ? Max : Min;
        ops::sparse_matmul(stream(), out, {view_of(rows), view_of(columns), is_by_row}, view_of(values),
                           view_of(dense), reduction == "sum" ? Add : extreme);
      },
      [&] {
        const Tensor terms = values.cpu().unsqueeze(1) * dense.cpu().index_select(0, columns.cpu());
        const Tensor targets = rows.cpu().to(at::kLong).unsqueeze(1).expand_as(terms);
        return terms.new_zeros(sizes).scatter_reduce_(0, targets, terms, reduction, /*include_self=*/false);
      });
}

Tensor sampled_matmul(const Tensor& rows, const Tensor& columns, const Tensor& a, const Tensor& b) {
  return sparse_product(
      "pumice::sampled_matmul", a, rows.sizes(),
      [&](const View& out) {
        ops::sampled_matmul(stream(), out, {view_of(rows), view_of(columns)}, view_of(a), view_of(b));
      },
      [&] {
        return (a.cpu().index_select(0, rows.cpu()) * b.cpu().t().index_select(0, columns.cpu())).sum(1);
      });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(pumice, m) {
  m.def(
      "sparse_matmul(Tensor rows, Tensor columns, Tensor values, int height, bool is_by_row, Tensor dense, "
      "str reduction) -> Tensor");
  m.def("sampled_matmul(Tensor rows, Tensor columns, Tensor a, Tensor b) -> Tensor");
  m.impl("sparse_matmul", c10::DispatchKey::PrivateUse1, sparse_matmul);
  m.impl("sampled_matmul", c10::DispatchKey::PrivateUse1, sampled_matmul);
}

}  // namespace pumice::pytorch
