#include "cpu/kernels/reducers.h"

#include "cpu/kernels/kernels.h"

namespace pumice::cpu {

using graph::Reducer;

Reducers::Reducers(std::span<const Reducer> reducers, const graph::Port& load) {
  const auto take = [&] { return term_types_.emplace_back(yield_type(load, term_types_.size())); };
  for (const Reducer reducer : reducers) {
    if (reducer == Reducer::None) break;
    const size_t first_term = term_types_.size();
    const size_t first_result = result_types_.size();
    const DType first = take();
    const DType second = reducer == Reducer::ArgMax || reducer == Reducer::ArgMin ? take() : first;
    result_types_.push_back(first);
    if (reducer >= Reducer::ArgMax) result_types_.push_back(second);
    members_.push_back({simd::folder(reducer, first, second), first_term, term_types_.size() - 1,
                        first_result, result_types_.size() - 1});
  }
}

void Reducers::fold(bool along, const Buffers& terms, simd::Terms shape, const Buffers& results) const {
  for (const Member& member : members_) {
    shape.values = terms[member.first_term];
    shape.keys = terms[member.last_term];
    (along ? member.folder.along : member.folder.across)(shape, member.in(results));
  }
}

void Reducers::merge(const Buffers& results, const Buffers& more, int64_t rows, int64_t seen,
                     int64_t added) const {
  for (const Member& member : members_)
    member.folder.merge(member.in(results), member.in(more), rows, seen, added);
}

}  // namespace pumice::cpu
