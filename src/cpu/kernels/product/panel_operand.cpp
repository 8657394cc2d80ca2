#include "cpu/kernels/product/panel_operand.h"

#include <cstring>

#include "cpu/kernels/product/row_operand.h"
#include "cpu/packed_forms.h"
#include "cpu/simd/pairs.h"
#include "cpu/workers.h"

namespace pumice::cpu {
namespace {

/// How much of k is paired at a time.
constexpr int64_t kUnpairedDepth = 128;

}  // namespace

PanelOperand::PanelOperand(const graph::Port& port, const Form& form, Signature& signature)
    : form_(form),
      sizes_{port.axis_size(0), port.axis_size(kRow), port.axis_size(kDepth)},
      width_(std::min(form.multiplier.panel_width, round_up(sizes_[kRow], form.multiplier.vector_width))),
      code_(port, {.yields = {{form.multiplier.sums(), {0, 1, width_}}}, .usual = {1, width_, form.depth}},
            signature) {
  // Sliding windows and broadcasts would pack to more than they hold, and small operands gain nothing.
  const graph::Access* const read = plain_read(port);
  const int64_t elements = sizes_.product();
  if (read == nullptr || elements < 4096 || elements * size_of(read->view.dtype) > read->range.size()) return;
  layout_ = layout_of(*read, port.axis_ranks, {width_, static_cast<int64_t>(form.multiplier.packed)});
  signature.weights = code_.tracks.front().number;
}

int64_t PanelOperand::offset_in_kept(int64_t batch, int64_t column, int64_t k) const {
  const int64_t panel = batch * ceil_div(sizes_[kRow], width_) + column / width_;
  return panel * panel_bytes(sizes_[kDepth]) + panel_bytes(k);
}

void PanelOperand::Reader::pack(int64_t batch, Range columns, Range depth, std::byte* out,
                                int64_t panel_depth) {
  const simd::Multiplier& multiplier = operand_.form_.multiplier;
  const int64_t width = operand_.width_;
  for (int64_t first = columns.begin; first < columns.end;
       first += width, out += operand_.panel_bytes(panel_depth)) {
    const Range panel = columns.from(first, width);
    if (!multiplier.takes_pairs()) {
      // What fills out the last vector is multiplied too, which takes far longer if it is subnormal.
      if (panel.size() % simd::lanes() != 0) std::memset(out, 0, operand_.panel_bytes(depth.size()));
      runner_({Range::only(batch), panel, depth}, out);
      continue;
    }
    for (int64_t done = 0; done < depth.size(); done += kUnpairedDepth) {
      const Range some = depth.from(depth.begin + done, kUnpairedDepth);
      const int64_t pairs = multiplier.steps_in(some.size());
      runner_({Range::only(batch), panel, some}, unpaired_);
      std::memset(unpaired_ + 4 * width * some.size(), 0, 4 * width * (2 * pairs - some.size()));
      simd::pair_up(unpaired_, out + operand_.panel_bytes(done), pairs, width, multiplier.packed);
    }
  }
}

const std::byte* PanelOperand::find_kept(const Launch& launch) const {
  if (!layout_ || launch.packed_forms == nullptr) return nullptr;
  const int64_t address = launch.addresses[code_.tracks.front().number];
  return launch.packed_forms->find(*layout_, address, offset_in_kept(sizes_[0], 0, 0), [&](std::byte* kept) {
    const int64_t panels = ceil_div(sizes_[kRow], width_);
    launch.workers.share(sizes_[0] * panels, cycles(sizes_.product()), [&](Share& share) {
      Reader reader(*this, kept, launch, share.scratch());
      while (const auto task = share.next()) {
        const Range columns = Range{0, sizes_[kRow]}.piece(*task % panels, width_);
        reader.pack(*task / panels, columns, {0, sizes_[kDepth]},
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
                                                operand.panel_bytes(operand.form_.held_depth))),
      unpaired_(
          scratch.take(operand.form_.multiplier.takes_pairs() ? 4 * kUnpairedDepth * operand.width_ : 0)) {}

bool PanelOperand::Reader::holds(int64_t batch, Range columns, Range depth) const {
  return held_[0] == Range::only(batch) && held_[kRow] == columns && held_[kDepth].begin <= depth.begin &&
         depth.end <= held_[kDepth].end;
}

simd::Panels PanelOperand::Reader::get(int64_t batch, Range columns, Range depth) {
  const int64_t width = operand_.width_;
  if (kept_ != nullptr)
    return {kept_ + operand_.offset_in_kept(batch, columns.begin, depth.begin),
            operand_.form_.multiplier.steps_in(operand_.sizes_[kDepth]) * width, width};

  const int64_t room = operand_.form_.held_depth;
  Range& held_depth = held_[kDepth];
  const bool is_held = holds(batch, columns, depth);
  if (!is_held) {
    const bool extends =
        holds(batch, columns, {depth.begin, depth.begin}) && depth.end - held_depth.begin <= room;
    held_ = {Range::only(batch), columns, {extends ? held_depth.begin : depth.begin, depth.end}};
  }
  std::byte* const first = block_ + operand_.panel_bytes(depth.begin - held_depth.begin);
  if (!is_held) pack(batch, columns, depth, first, room);
  return {first, operand_.form_.multiplier.steps_in(room) * width, width};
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
