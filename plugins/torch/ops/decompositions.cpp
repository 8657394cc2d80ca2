// QR, eigenvalues and singular values, least squares, and the exponential.

#include "dispatch/define.h"
#include "ops/linear_algebra/condition.h"
#include "ops/linear_algebra/exponential.h"
#include "ops/linear_algebra/least_squares.h"
#include "ops/linear_algebra/qr.h"
#include "ops/linear_algebra/spectrum.h"
#include "ops/matrix_results.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;

/// LAPACK's `info` for a matrix that is not finite.
constexpr int kEighDiverged = 1;
constexpr int kSvdMetNan = -4;

void check_finite(const Tensor& values, int code, std::string_view name) {
  const Tensor is_nan = values.isnan();
  if (is_nan.any().item<bool>()) check_info(is_nan.any(-1).to(at::kInt) * code, name);
}

void check_same_dtype(const char* name, const Tensor& input, const Tensor& other, const char* role) {
  TORCH_CHECK(input.scalar_type() == other.scalar_type(), name, ": Expected input and ", role,
              " to have the same dtype, but got ", input.scalar_type(), " and ", other.scalar_type());
}

std::tuple<Tensor, Tensor> packed_qr(const Tensor& a) {
  at::native::checkIsMatrix(a, "torch.geqrf", "input");
  const Tensor packed = empty_by_columns(a.sizes(), a.options());
  const Tensor factors = empty_for_each_matrix(a, a.scalar_type(), std::min(a.size(-2), a.size(-1)));
  linalg::qr(stream(), {view_of(packed), view_of(factors)}, view_of(a));
  return {packed, factors};
}

void whole_qr(const Outputs& out, const Tensor& a, std::string_view mode) {
  const linalg::Reflectors q = linalg::qr(stream(), view_of(a));
  linalg::copy_upper(stream(), "qr", view_of(out[1]), linalg::first_rows(q.packed, out[1].size(-2)));
  if (mode != "r") linalg::expand_reflectors(stream(), view_of(out[0]), q);
}

Tensor householder_product(const Tensor& packed, const Tensor& factors) {
  constexpr const char* kName = "torch.linalg.householder_product";
  at::native::checkIsMatrix(packed, kName, "input");
  TORCH_CHECK(packed.size(-2) >= packed.size(-1), kName,
              ": input.shape[-2] must be greater than or equal to input.shape[-1]");
  check_same_dtype(kName, packed, factors, "tau");
  Tensor out = empty_by_columns(packed.sizes(), packed.options());
  linalg::expand_reflectors(stream(), view_of(out), {view_of(packed), view_of(factors)});
  return out;
}

Tensor multiply_by_reflectors(const Tensor& packed, const Tensor& factors, const Tensor& other, bool left,
                              bool adjoint) {
  constexpr const char* kName = "torch.ormqr";
  at::native::checkIsMatrix(packed, kName, "input");
  at::native::checkIsMatrix(other, kName, "other");
  check_same_dtype(kName, packed, factors, "tau");
  check_same_dtype(kName, packed, other, "other");
  TORCH_CHECK(packed.sizes().slice(0, packed.dim() - 2) == other.sizes().slice(0, other.dim() - 2), kName,
              ": Expected input and other to have the same batch dimensions, but got shapes ", packed.sizes(),
              " and ", other.sizes());
  Tensor out = empty_by_columns(other.sizes(), other.options());
  // The transpose of Q is the adjoint of its conjugate.
  const auto view = [&](const Tensor& part) { return view_of(left ? part : part.conj()); };
  linalg::reflect(stream(), on_the_left(out, left), {view(packed), view(factors)}, on_the_left(other, left),
                  left == adjoint);
  return out;
}

void hermitian_eigensystem(const Outputs& out, const Tensor& a, std::string_view half, bool wants_vectors) {
  linalg::eigh(stream(), view_of(out[0]), wants_vectors ? std::optional(view_of(out[1])) : std::nullopt,
               view_of(a), half == "U" || half == "u");
  check_finite(out[0], kEighDiverged, "linalg.eigh");
}

/// A `driver` chooses among CUDA's methods, which give the same results.
void singular_values(const Outputs& out, const Tensor& a, bool /*full*/, bool wants_vectors) {
  std::optional<linalg::SingularVectors> vectors;
  if (wants_vectors) vectors = {view_of(out[0]), view_of(out[2])};
  linalg::svd(stream(), view_of(out[1]), vectors, view_of(a));
  check_finite(out[1], kSvdMetNan, "linalg.svd");
}

/// QR takes a tenth of an SVD's time, and will do if every matrix is clearly of full rank.
bool solves_by_qr(const linalg::LeastSquares& out, const Tensor& a, const Tensor& b, double cutoff) {
  if (a.numel() == 0) return false;
  const Tensor info = empty_for_each_matrix(a);
  const Tensor condition = empty_for_each_matrix(a, at::toRealValueType(a.scalar_type()));
  linalg::estimate_condition(stream(), view_of(condition),
                             linalg::least_squares(stream(), out, view_of(info), view_of(a), view_of(b)));
  return (condition * (cutoff * linalg::kConditionSlack)).lt(1).all().item<bool>();
}

/// Each driver gives the results that it does on the CPU, and empty tensors for the others.
std::tuple<Tensor, Tensor, Tensor, Tensor> least_squares(const Tensor& a, const Tensor& other,
                                                         std::optional<double> cutoff,
                                                         std::optional<std::string_view> named) {
  constexpr const char* kName = "torch.linalg.lstsq";
  TORCH_CHECK(a.dim() >= 2, kName, ": input must have at least 2 dimensions.");
  TORCH_CHECK(other.dim() >= 1, kName, ": other must have at least 1 dimension.");
  TORCH_CHECK(a.dim() == other.dim() || a.dim() == other.dim() + 1, kName,
              ": input.dim() must be greater or equal to other.dim() and (input.dim() - other.dim()) <= 1");
  check_same_dtype(kName, a, other, "other");
  const bool is_vector = at::native::linalg_solve_is_vector_rhs(a, other);
  const Tensor b = is_vector ? other.unsqueeze(-1) : other;
  TORCH_CHECK(a.size(-2) == b.size(-2), kName, ": input.size(-2) should match other.size(",
              is_vector ? -1 : -2, ")");
  std::string driver(named.value_or("gelsy"));
  std::ranges::transform(driver, driver.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const bool gives_values = driver == "gelsd" || driver == "gelss";
  TORCH_CHECK(gives_values || driver == "gels" || driver == "gelsy", kName,
              ": parameter `driver` should be one of (gels, gelsy, gelsd, gelss)");

  const auto [rows, columns] = std::pair(a.size(-2), a.size(-1));
  const at::ScalarType real = at::toRealValueType(a.scalar_type());
  std::vector<int64_t> sizes = std::get<0>(at::native::_linalg_broadcast_batch_dims(b, a));
  sizes.end()[-2] = columns;
  const Tensor x = empty_by_columns(sizes, a.options());
  const Tensor residuals = empty_for_each_matrix(x, real, b.size(-1));
  const Tensor solution = is_vector ? x.squeeze(-1) : x;
  const auto none = [&](at::ScalarType type) { return at::empty({0}, a.options().dtype(type)); };
  const linalg::LeastSquares out{view_of(x), view_of(residuals)};
  if (driver == "gels") {
    const Tensor info = empty_for_each_matrix(a);
    linalg::least_squares(stream(), out, view_of(info), view_of(a), view_of(b));
    check_info(info, kName);
    return {solution, rows > columns ? residuals : none(real), none(at::kLong), none(real)};
  }

  const Tensor rank = empty_for_each_matrix(a, at::kLong);
  const Tensor values = empty_for_each_matrix(a, real, std::min(rows, columns));
  const double rounding = at::native::_get_epsilon(real);
  const double asked = cutoff.value_or(rounding * static_cast<double>(std::max(rows, columns)));
  const double share = asked < 0 ? rounding : asked;
  if (!gives_values && solves_by_qr(out, a, b, share))
    return {solution, none(real), rank.fill_(values.size(-1)), none(real)};
  linalg::least_squares_of_any_rank(stream(), out, view_of(rank), view_of(values), view_of(a), view_of(b),
                                    share);
  check_finite(values, kSvdMetNan, "torch.linalg.lstsq, by svd");
  const bool has_residuals = gives_values && rows > columns && rank.eq(columns).all().item<bool>();
  return {solution, has_residuals ? residuals : none(real), rank, gives_values ? values : none(real)};
}

Tensor exponential_of_matrix(const Tensor& a) {
  at::native::squareCheckInputs(a, "linalg.matrix_exp");
  at::native::checkFloatingOrComplex(a, "linalg.matrix_exp");
  Tensor out = at::empty(a.sizes(), a.options());
  linalg::matrix_exp(stream(), view_of(out), view_of(a));
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  define(m, "geqrf", packed_qr);
  structured<structured_linalg_qr>(m, "linalg_qr", whole_qr);
  define(m, "linalg_householder_product", householder_product);
  define(m, "ormqr", multiply_by_reflectors);
  structured<structured__linalg_eigh>(m, "_linalg_eigh", hermitian_eigensystem);
  structured<structured__linalg_svd>(m, "_linalg_svd", singular_values);
  define(m, "linalg_lstsq", least_squares);
  define(m, "linalg_matrix_exp", exponential_of_matrix);
}

}  // namespace pumice::pytorch
