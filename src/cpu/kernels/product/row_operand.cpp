#include "cpu/kernels/product/row_operand.h"

namespace pumice::cpu {
namespace {

/// Whether the port's first tensor has its nearest neighbours along k.
bool runs_along_depth(const graph::Port& port) {
  const auto tensor =
      std::ranges::find_if(port.accesses, [](const auto& access) { return access.view.storage != nullptr; });
  return tensor == port.accesses.end() || tensor->view.memory_order().back() >= port.first_dim(kDepth);
}

/// An odd number of cache lines apart, rows fall in different sets.
Dims packed_strides(const graph::Port& port, const RowOperand::Form& form) {
  if (form.multiplier.takes_pairs()) return {0, round_up(form.depth, 32) | 32, 1};
  return runs_along_depth(port) ? Dims{0, round_up(form.depth, 16) | 16, 1}
                                : Dims{0, 1, round_up(form.rows, 16) | 16};
}

}  // namespace

const graph::Access* plain_read(const graph::Port& port) {
  const graph::Instruction& read = port.code.front();
  const auto widens = [&](const graph::Instruction& step) {
    return step.op == graph::Op::Cast && step.type == arithmetic_type(read.type);
  };
  const bool is_plain =
      read.op == graph::Op::Read && std::all_of(port.code.begin() + 1, port.code.end(), widens);
  return is_plain ? &port.accesses.front() : nullptr;
}

DType operand_type(const graph::Port& port) {
  const DType yielded = port.code[port.yields.front()].type;
  const graph::Access* const read = plain_read(port);
  return read != nullptr && !is_float(yielded) ? read->view.dtype : yielded;
}

RowOperand::RowOperand(const graph::Port& port, const Form& form, Signature& signature)
    : form_(form),
      strides_(packed_strides(port, form)),
      code_(port, {.yields = {{form.multiplier.packed, strides_}}, .usual = {1, form.rows, form.depth}},
            signature) {
  const graph::Access* const read = plain_read(port);
  is_in_place_ = read != nullptr && read->view.dtype == form.multiplier.sums() &&
                 (runs_along_depth(port) || !form.is_reused);
}

RowOperand::Reader::Reader(const RowOperand& operand, const Launch& launch, Scratch& scratch)
    : operand_(operand),
      runner_(operand.code_, launch, scratch),
      offsets_(scratch.take<int64_t>(round_up(operand.form_.rows, operand.form_.multiplier.row_granule))),
      steps_(scratch.take<int64_t>(operand.form_.multiplier.steps_in(operand.form_.depth))) {
  if (operand.is_in_place_) {
    const Track& track = operand.code_.tracks.front();
    base_ = launch.at(track.number) + track.offset;
    return;
  }
  const simd::Multiplier& multiplier = operand.form_.multiplier;
  const int64_t row_stride = operand.strides_[kRow] / (multiplier.takes_pairs() ? 2 : 1);
  const int64_t step = operand.strides_[kDepth];
  base_ = scratch.take(std::max(std::ssize(offsets_) * row_stride, std::ssize(steps_) * step) *
                       size_of(multiplier.sums()));
  for (size_t row = 0; row < offsets_.size(); ++row) offsets_[row] = static_cast<int64_t>(row) * row_stride;
  for (size_t k = 0; k < steps_.size(); ++k) steps_[k] = static_cast<int64_t>(k) * step;
}

void RowOperand::Reader::list_offsets(int axis, Range range, int64_t* out) const {
  const Geometry& geometry = operand_.code_.geometry;
  const Track& track = operand_.code_.tracks.front();
  const auto first = static_cast<int>(geometry.first_dims[axis]);
  const auto last = static_cast<int>(geometry.first_dims[axis + 1]) - 1;
  *out = 0;
  while (first <= last && range.size() > 0) {
    int64_t offset = 0;
    int64_t index = range.begin;
    for (int dim = first; dim < last; ++dim) {
      offset += index / geometry.pitches[dim] * track.element_stride(dim);
      index %= geometry.pitches[dim];
    }
    const int64_t stride = track.element_stride(last);
    const int64_t end = std::min(index + range.size(), geometry.shape[last]);
    for (range.begin += end - index; index < end; ++index) *out++ = offset + index * stride;
  }
}

simd::Rows RowOperand::Reader::get(int64_t batch, Range rows, Range depth) {
  if (!operand_.is_in_place_) {
    runner_({Range::only(batch), rows, depth}, base_);
    const int64_t padding = round_up(depth.size(), operand_.form_.multiplier.depth_granule) - depth.size();
    for (int64_t row = 0; padding > 0 && row < rows.size(); ++row)
      std::fill_n(base_ + 2 * (row * operand_.strides_[kRow] + depth.size()), 2 * padding, std::byte{0});
    return {base_, offsets_.data(), steps_.data()};
  }
  int64_t start = 0;
  list_offsets(0, Range::only(batch), &start);
  list_offsets(kRow, rows, offsets_.data());
  if (std::exchange(listed_depth_, depth) != depth) list_offsets(kDepth, depth, steps_.data());
  return {base_ + start * size_of(operand_.form_.multiplier.packed), offsets_.data(), steps_.data()};
}

}  // namespace pumice::cpu
