#pragma once

#include "ops/linear_algebra/matrices.h"

/// An operation halves its matrices, with products between the halves, until the Factorization family can
/// take them whole. Those are its leaves.
namespace pumice::ops::linalg {

using graph::Factorization;

/// The side of the largest square leaf.
int64_t leaf_side(const Stream& stream);
/// The most columns of a leaf with this many rows. One workgroup has all of it, so a taller one is narrower.
int64_t leaf_columns(const Stream& stream, int64_t rows);
/// Where to cut `size` rows or columns, of which there are several.
int64_t first_half(int64_t size);

/// Matrices that are an expression.
struct Source {
  Source(DType type, const Dims& sizes, Load loader) : dtype(type), shape(sizes), load(std::move(loader)) {}
  Source(const View& view) : Source(view.dtype, view.shape, reading(view)) {}

  DType dtype;
  Dims shape;
  Load load;
};

/// Writes zeros above the diagonal.
Store writing_lower(const View& out);

/// `steps` stores a column with each step's number. Either store may be null.
void factor_leaf(Stream& stream, std::string_view name, Factorization::Method method, const Source& matrix,
                 const Store& steps, const Store& store);
/// For the methods with an operand, which broadcasts to the matrix's batch.
void apply_to_leaf(Stream& stream, std::string_view name, Factorization::Method method, const Source& matrix,
                   const Source& operand, const Store& store);

/// In the store of a method with two results.
Value given_second(Expression& at, DType dtype);

}  // namespace pumice::ops::linalg
