#pragma once

#include <span>
#include <vector>

#include "cpu/simd/folds.h"

namespace pumice::cpu {

/// A node's reducers, run together. Their terms and their results are lists of buffers, in the order in which
/// the ports yield them and are given them.
class Reducers {
 public:
  /// Each reducer takes one or two values, and gives one or two.
  static constexpr size_t kMostBuffers = 6;
  using Buffers = std::array<void*, kMostBuffers>;

  Reducers(std::span<const graph::Reducer> reducers, const graph::Port& load);

  const std::vector<DType>& term_types() const { return term_types_; }
  const std::vector<DType>& result_types() const { return result_types_; }

  /// `shape` says how the terms lie in each of their buffers.
  void fold(bool along, const Buffers& terms, simd::Terms shape, const Buffers& results) const;
  void merge(const Buffers& results, const Buffers& more, int64_t rows, int64_t seen, int64_t added) const;

 private:
  struct Member {
    simd::Folder folder;
    size_t first_term;
    size_t last_term;
    size_t first_result;
    size_t last_result;

    simd::Totals in(const Buffers& results) const { return {results[first_result], results[last_result]}; }
  };

  std::vector<Member> members_;
  std::vector<DType> term_types_;
  std::vector<DType> result_types_;
};

}  // namespace pumice::cpu
