#include "cpu/simd/factorization.h"

#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/factorization.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/elimination.h"
#include "cpu/simd/ldl.h"
#include "cpu/simd/reflection.h"
#include "cpu/simd/rotation.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

using graph::Factorization;

template <class N>
void factor_as(const Factoring& factoring) {
  const Matrices<N> a{factoring.matrix, factoring.width};
  const Matrices<N> beside{factoring.beside, factoring.width};
  const Matrices<N> second{factoring.second, factoring.width};
  switch (const Factorization::Method method = factoring.method) {
    case Factorization::Cholesky: return cholesky(a);
    case Factorization::Lu:
    case Factorization::LuInOrder: return lu(a, beside, method == Factorization::Lu);
    case Factorization::Householder: return householder(a, beside);
    case Factorization::Orthogonalize:
    case Factorization::Diagonalize: return jacobi(a, second, beside, method == Factorization::Diagonalize);
    case Factorization::Substitute: return substitute(a, beside);
    case Factorization::Reflect:
    case Factorization::ReflectBackwards:
      return reflect_all(a, beside, method == Factorization::ReflectBackwards);
    case Factorization::Exchange: return exchange(a, beside);
    case Factorization::Square: return square(a, second, beside);
    case Factorization::Tridiagonalize: return tridiagonalize(a, beside, second[0]);
    case Factorization::Bidiagonalize: return bidiagonalize(a, beside, second);
    case Factorization::SymmetricLdl:
    case Factorization::HermitianLdl:
      return SymmetricMatrix<N>(a, method == Factorization::HermitianLdl).factor(beside[0]);
  }
}

template <class T>
void factor_with_parts(const Factoring& factoring) {
  const bool is_complex = factoring.matrix.parts[1] != nullptr;
  is_complex ? factor_as<Numbers<T, true>>(factoring) : factor_as<Numbers<T, false>>(factoring);
}

}  // namespace

void factor_stack(const Factoring& factoring) {
  factoring.type == DType::F64 ? factor_with_parts<double>(factoring) : factor_with_parts<float>(factoring);
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(factor_stack);

void factor(const Factoring& factoring) { HWY_DYNAMIC_DISPATCH(factor_stack)(factoring); }

}  // namespace pumice::cpu::simd
#endif
