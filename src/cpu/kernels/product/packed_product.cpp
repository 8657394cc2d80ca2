// The codes are read where they lie, once, and become floats only in registers.

#include "cpu/kernels/kernels.h"
#include "cpu/ports/port_code.h"
#include "cpu/simd/packed_rows.h"
#include "cpu/workers.h"

namespace pumice::cpu {
namespace {

using graph::PackedProduct;

/// A task's codes and scales stay in the first two levels of cache.
constexpr int64_t kWeightsInATask = 1 << 16;
constexpr int64_t kWeightsInACycle = 8;

/// A plain read of (row, block, byte).
struct PlaneOfCodes {
  PlaneOfCodes(const graph::Port& port, Signature& signature)
      : use(signature.add(port.accesses.front())),
        offset(port.accesses.front().view.offset - port.accesses.front().range.begin),
        pitch(port.accesses.front().view.strides[0]) {}

  const uint8_t* row(const Launch& launch, int64_t number) const {
    return launch.at<uint8_t>(use) + offset + number * pitch;
  }

  size_t use;
  int64_t offset;
  int64_t pitch;
};

std::vector<simd::PackedPiece> pieces_of(const PackedProduct& format, const PackedProduct::Ports& ports) {
  const graph::View& low = ports.low.accesses.front().view;
  const graph::View& high = ports.high.accesses.front().view;
  const int64_t fields = 8 / format.low_bits;
  const int64_t group_length = ports.input.axis_size(1) / ports.affine.axis_size(1);
  std::vector<simd::PackedPiece> pieces;
  for (int64_t block = 0; block < low.shape[1]; ++block) {
    for (int64_t byte = 0; byte < low.shape[2]; byte += PackedProduct::kPiece) {
      for (int64_t field = 0; field < fields; ++field) {
        const int64_t in_block =
            (byte / format.low_run * fields + field) * format.low_run + byte % format.low_run;
        const int64_t element = block * low.shape[2] * fields + in_block;
        const int64_t high_bit = in_block / format.high_run * format.high_bits;
        const int64_t high_byte = high_bit / 8 * format.high_run + in_block % format.high_run;
        pieces.push_back({static_cast<int32_t>(element), static_cast<int32_t>(element / group_length),
                          static_cast<int32_t>(block * low.strides[1] + byte),
                          static_cast<int32_t>(block * high.strides[1] + high_byte),
                          static_cast<int32_t>(high_bit % 8)});
      }
    }
  }
  return pieces;
}

class PackedProductKernel final : public Kernel {
 public:
  PackedProductKernel(const PackedProduct& format, const PackedProduct::Ports& ports, Lowering to)
      : format_(format),
        pieces_(pieces_of(format, ports)),
        samples_{0, ports.input.axis_size(0)},
        depth_{0, ports.input.axis_size(1)},
        rows_{0, ports.store.axis_size(1)},
        groups_{0, ports.affine.axis_size(1)},
        task_rows_(even_length(rows_.end, kWeightsInATask / depth_.end, 16)),
        low_(ports.low, to.signature),
        high_(ports.high, to.signature),
        input_(ports.input, {.yields = {{DType::F32, {depth_.end, 1}}}, .usual = {samples_.end, depth_.end}},
               to.signature),
        levels_(ports.levels, {.yields = {{DType::F32, {1}}}, .usual = {kLevels.end}}, to.signature),
        affine_(ports.affine,
                {.yields = {{DType::F32, {groups_.end, 1}}, {DType::F32, {groups_.end, 1}}},
                 .usual = {task_rows_, groups_.end}},
                to.signature),
        store_(ports.store, {.given = {{DType::F32, {task_rows_, 1}}}, .usual = {samples_.end, task_rows_}},
               to.signature) {}

  void run(const Launch& launch) const override {
    const int64_t cycles = rows_.end * depth_.end * ceil_div(samples_.end, 2) / kWeightsInACycle;
    launch.workers.share(ceil_div(rows_.end, task_rows_), cycles, [&](Share& share) {
      Scratch& scratch = share.scratch();
      const std::span input = scratch.take<float>(samples_.end * depth_.end);
      const std::span levels = scratch.take<float>(kLevels.end);
      const std::span scales = scratch.take<float>(task_rows_ * groups_.end);
      const std::span offsets = scratch.take<float>(task_rows_ * groups_.end);
      const std::span sums = scratch.take<float>(samples_.end * task_rows_);
      PortRunner(input_, launch, scratch)({samples_, depth_}, input.data());
      if (format_.levels == PackedProduct::Listed)
        PortRunner(levels_, launch, scratch)({kLevels}, levels.data());
      PortRunner affine(affine_, launch, scratch);
      PortRunner store(store_, launch, scratch);
      while (const auto task = share.next()) {
        const Range rows = rows_.piece(*task, task_rows_);
        affine({rows, groups_}, scales.data(), offsets.data());
        simd::multiply_packed({.format = format_,
                               .pieces = pieces_,
                               .rows = rows.size(),
                               .low = low_.row(launch, rows.begin),
                               .low_pitch = low_.pitch,
                               .high = high_.row(launch, rows.begin),
                               .high_pitch = high_.pitch,
                               .levels = levels.data(),
                               .scales = scales.data(),
                               .offsets = offsets.data(),
                               .groups = groups_.end,
                               .samples = samples_.end,
                               .input = input.data(),
                               .input_pitch = depth_.end,
                               .sums = sums.data(),
                               .sums_pitch = task_rows_});
        store({samples_, rows}, sums.data());
      }
    });
  }

 private:
  static constexpr Range kLevels{0, 16};

  PackedProduct format_;
  std::vector<simd::PackedPiece> pieces_;
  Range samples_;
  Range depth_;
  Range rows_;
  Range groups_;
  int64_t task_rows_;
  PlaneOfCodes low_;
  PlaneOfCodes high_;
  PortCode input_;
  PortCode levels_;
  PortCode affine_;
  PortCode store_;
};

}  // namespace

std::unique_ptr<Kernel> lower(const PackedProduct& product, const PackedProduct::Ports& ports, Lowering to) {
  return std::make_unique<PackedProductKernel>(product, ports, to);
}

}  // namespace pumice::cpu
