#include "cpu/kernels/product/panel_operand.h"

#include <cstring>

#include "cpu/kernels/product/row_operand.h"
#include "cpu/packed_forms.h"
#include "cpu/workers.h"

namespace pumice::cpu {
namespace {

int64_t width_for(int64_t columns, DType type) {
  const simd::Multiplier multiplier = simd::multiplier(type);
  return std::min(multiplier.panel_width, round_up(columns, multiplier.vector_width));
}

}  // namespace

PanelOperand::PanelOperand(const graph::Port& port, const Form& form, Signature& signature)
    : form_(form),
      sizes_{port.axis_size(0), port.axis_size(kRow), port.axis_size(kDepth)},
      width_(width_for(sizes_[kRow], form.type)),
      code_(port, {.yields = {{form.type, {0, 1, width_}}}, .usual = {1, width_, form.depth}}, signature) {
  // Sliding windows and broadcasts would pack to more than they hold, and small operands gain nothing.
  const graph::Access* const read = plain_read(port);
  const int64_t elements = sizes_.product();
  if (read == nullptr || elements < 4096 || elements * size_of(read->view.dtype) > read->range.size()) return;
  layout_ = layout_of(*read, port.axis_ranks, {width_, static_cast<int64_t>(form.type)});
  signature.weights = code_.tracks.front().number;
}

int64_t PanelOperand::offset_in_kept(int64_t batch, int64_t column, int64_t k) const {
  const int64_t panel = batch * ceil_div(sizes_[kRow], width_) + column / width_;
  return panel * panel_bytes(sizes_[kDepth]) + panel_bytes(k);
}

void PanelOperand::pack(PortRunner& runner, int64_t batch, Range columns, Range depth, std::byte* out,
                        int64_t panel_depth) const {
  for (int64_t first = columns.begin; first < columns.end; first += width_, out += panel_bytes(panel_depth)) {
    const Range panel = columns.from(first, width_);
    // What fills out the last vector is multiplied too, which takes far longer if it is subnormal.
    if (panel.size() % simd::lanes() != 0) std::memset(out, 0, panel_bytes(depth.size()));
    runner({Range::only(batch), panel, depth}, out);
  }
}

const std::byte* PanelOperand::find_kept(const Launch& launch) const {
  if (!layout_ || launch.packed_forms == nullptr) return nullptr;
  const int64_t address = launch.addresses[code_.tracks.front().number];
  return launch.packed_forms->find(*layout_, address, offset_in_kept(sizes_[0], 0, 0), [&](std::byte* kept) {
    const int64_t panels = ceil_div(sizes_[kRow], width_);
    launch.workers.share(sizes_[0] * panels, cycles(sizes_.product()), [&](Share& share) {
      PortRunner runner(code_, launch, share.scratch());
      while (const auto task = share.next()) {
        const Range columns = Range{0, sizes_[kRow]}.piece(*task % panels, width_);
        pack(runner, *task / panels, columns, {0, sizes_[kDepth]},
             kept + offset_in_kept(*task / panels, columns.begin, 0), 0);
      }
    });
  });
}

PanelOperand::Reader::Reader(const PanelOperand& operand, const std::byte* kept, const Launch& launch,
                             Scratch& scratch)
    : operand_(operand),
      runner_(operand.code_, launch, scratch),
      kept_(kept),
      block_(scratch.take(kept != nullptr ? 0
                                          : ceil_div(operand.form_.columns, operand.width_) *
                                                operand.panel_bytes(operand.form_.held_depth))) {}

bool PanelOperand::Reader::holds(int64_t batch, Range columns, Range depth) const {
  return held_[0] == Range::only(batch) && held_[kRow] == columns && held_[kDepth].begin <= depth.begin &&
         depth.end <= held_[kDepth].end;
}

simd::Panels PanelOperand::Reader::get(int64_t batch, Range columns, Range depth) {
  const int64_t width = operand_.width_;
  if (kept_ != nullptr)
    return {kept_ + operand_.offset_in_kept(batch, columns.begin, depth.begin),
            operand_.sizes_[kDepth] * width, width};

  const int64_t room = operand_.form_.held_depth;
  Range& held_depth = held_[kDepth];
  const bool is_held = holds(batch, columns, depth);
  if (!is_held) {
    const bool extends =
        holds(batch, columns, {depth.begin, depth.begin}) && depth.end - held_depth.begin <= room;
    held_ = {Range::only(batch), columns, {extends ? held_depth.begin : depth.begin, depth.end}};
  }
  std::byte* const first = block_ + operand_.panel_bytes(depth.begin - held_depth.begin);
  if (!is_held) operand_.pack(runner_, batch, columns, depth, first, room);
  return {first, room * width, width};
}

void PanelOperand::Reader::foresee(int64_t batch, Range columns, Range depth, simd::Fetcher& fetcher) {
  if (kept_ != nullptr) {
    fetcher.add(
        reinterpret_cast<intptr_t>(kept_) + operand_.offset_in_kept(batch, columns.begin, depth.begin),
        operand_.panel_bytes(depth.size()),
        {ceil_div(columns.size(), operand_.width_), operand_.panel_bytes(operand_.sizes_[kDepth])}, {});
  } else if (!holds(batch, columns, depth)) {
    runner_.foresee({Range::only(batch), columns, depth}, fetcher);
  }
}

}  // namespace pumice::cpu
