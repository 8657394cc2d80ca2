#include "cpu/kernels/product/row_operand.h"

namespace pumice::cpu {
namespace {

/// Whether the port's first tensor has its nearest neighbours along k.
bool runs_along_depth(const graph::Port& port) {
  const auto tensor =
      std::ranges::find_if(port.accesses, [](const auto& access) { return access.view.storage != nullptr; });
  return tensor == port.accesses.end() || tensor->view.memory_order().back() >= port.first_dim(kDepth);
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

graph::Port transposed(graph::Port port) {
  const int second = port.first_dim(kRow);
  const int third = port.first_dim(kDepth);
  const Dims axis_ranks = std::exchange(port.axis_ranks, {port.shape.size()});
  port.permute(Dims::range(0, second) + Dims::range(third, port.shape.size()) + Dims::range(second, third));
  port.axis_ranks = axis_ranks.pick({0, kDepth, kRow});
  return port;
}

RowOperand::RowOperand(const graph::Port& port, const Form& form, Signature& signature)
    : form_(form),
      // An odd number of cache lines apart, rows fall in different sets.
      strides_(runs_along_depth(port) ? Dims{0, round_up(form.depth, 16) | 16, 1}
                                      : Dims{0, 1, round_up(form.rows, 16) | 16}),
      code_(port, {.yields = {{form.type, strides_}}, .usual = {1, form.rows, form.depth}}, signature) {
  const graph::Access* const read = plain_read(port);
  is_in_place_ =
      read != nullptr && read->view.dtype == form.type && (runs_along_depth(port) || !form.is_reused);
}

RowOperand::Reader::Reader(const RowOperand& operand, const Launch& launch, Scratch& scratch)
    : operand_(operand),
      runner_(operand.code_, launch, scratch),
      offsets_(scratch.take<int64_t>(operand.form_.rows)),
      steps_(scratch.take<int64_t>(operand.form_.depth)) {
  if (operand.is_in_place_) {
    const Track& track = operand.code_.tracks.front();
    base_ = launch.at(track.number) + track.offset;
    return;
  }
  const Dims& strides = operand.strides_;
  base_ = scratch.take(std::max(operand.form_.rows * strides[kRow], operand.form_.depth * strides[kDepth]) *
                       size_of(operand.form_.type));
  for (int64_t row = 0; int64_t& offset : offsets_) offset = row++ * strides[kRow];
  for (int64_t k = 0; int64_t& step : steps_) step = k++ * strides[kDepth];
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
    return {base_, offsets_.data(), steps_.data()};
  }
  int64_t start = 0;
  list_offsets(0, Range::only(batch), &start);
  list_offsets(kRow, rows, offsets_.data());
  if (std::exchange(listed_depth_, depth) != depth) list_offsets(kDepth, depth, steps_.data());
  return {base_ + start * size_of(operand_.form_.type), offsets_.data(), steps_.data()};
}

}  // namespace pumice::cpu
