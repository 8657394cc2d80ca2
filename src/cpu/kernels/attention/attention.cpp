// Vectors run along rows, so a softmax never has to look across lanes.

#include <cmath>

#include "cpu/kernels/attention/tiles.h"
#include "cpu/kernels/kernels.h"
#include "cpu/simd/softmax.h"
#include "cpu/workers.h"

namespace pumice::cpu::attention {
namespace {

const Exchange kByRow{DType::F32, {0, 1}};

/// Without dropout, every factor is 1.
bool has_factors(const graph::Port& weight) {
  const graph::Instruction& factor = weight.code[weight.yields[1]];
  return factor.op != graph::Op::Constant || factor.immediate != std::bit_cast<uint32_t>(1.0F);
}

class ForwardKernel final : public Kernel {
 public:
  ForwardKernel(const graph::Attention& attention, const graph::Attention::Ports& ports, Lowering to)
      : is_causal_(attention.causal),
        has_factors_(has_factors(ports.weight)),
        batches_(ports.store.axis_size(0)),
        rows_{0, ports.weight.axis_size(1)},
        columns_{0, ports.weight.axis_size(2)},
        depth_{0, ports.query.axis_size(2)},
        features_{0, ports.store.axis_size(2)},
        left_(ports.query, {.yields = {kBySecond}, .usual = {1, kSide, depth_.end}}, to.signature),
        right_(row_operand(ports.key, kSide, depth_.end, to.signature)),
        weight_(ports.weight, {{kBySecond}, std::vector(has_factors_ ? 2 : 1, kBySecond), {1, kSide, kSide}},
                to.signature),
        value_(row_operand(transposed(ports.value), features_.end, kSide, to.signature)),
        log_sum_exp_(ports.log_sum_exp, {.given = {kByRow, kByRow}, .usual = {1, kSide}}, to.signature),
        store_(ports.store, {.given = {kBySecond}, .usual = {1, kSide, features_.end}}, to.signature) {}

  void run(const Launch& launch) const override {
    const int64_t row_tiles = ceil_div(rows_.end, kSide);
    const int64_t cycles =
        batches_ * round_up(rows_.end, 16) * columns_.end * (depth_.end + features_.end) / 32;
    launch.workers.share(batches_ * row_tiles, cycles, [&](Share& share) {
      Worker worker(*this, launch, share.scratch());
      while (const auto task = share.next())
        worker.attend(*task / row_tiles, rows_.piece(*task % row_tiles, kSide));
    });
  }

 private:
  class Worker {
   public:
    Worker(const ForwardKernel& kernel, const Launch& launch, Scratch& scratch)
        : kernel_(kernel),
          left_(kernel.left_, launch, scratch),
          right_(kernel.right_, launch, scratch),
          weight_(kernel.weight_, launch, scratch),
          value_(kernel.value_, launch, scratch),
          log_sum_exp_(kernel.log_sum_exp_, launch, scratch),
          store_(kernel.store_, launch, scratch),
          packed_left_(take_zeroed(scratch, kernel.depth_.end * kSide)),
          scores_(take_zeroed(scratch, kSide * kSide)),
          weights_(take_zeroed(scratch, kSide * kSide)),
          factors_(kernel.has_factors_ ? take_zeroed(scratch, kSide * kSide) : nullptr),
          softmax_{take_zeroed(scratch, kSide),
                   take_zeroed(scratch, kSide),
                   take_zeroed(scratch, kernel.features_.end * kSide),
                   kernel.features_.end,
                   0,
                   kSide} {}

    void attend(int64_t batch, Range rows) {
      const Range only = Range::only(batch);
      const Range features = kernel_.features_;
      left_({only, rows, kernel_.depth_}, packed_left_);
      softmax_.rows = rows.size();
      std::fill_n(softmax_.largest, kSide, -INFINITY);
      std::fill_n(softmax_.total, kSide, 0);

      const Range seen = kernel_.columns_.from(0, kernel_.is_causal_ ? rows.end : kernel_.columns_.end);
      for (int64_t first = 0; first < seen.end; first += kSide) {
        const Range columns = seen.from(first, kSide);
        products_.fetcher.clear();
        right_.foresee(batch, seen.from(columns.end, kSide), kernel_.depth_, products_.fetcher);
        value_.foresee(batch, features, columns, products_.fetcher);
        products_.multiply(right_, batch, columns, kernel_.depth_, {packed_left_}, rows.size(), {scores_},
                           false);
        weight_({only, rows, columns}, scores_, weights_, factors_);
        if (kernel_.is_causal_) hide_later_keys(rows, columns);
        simd::soften(softmax_, weights_, factors_, columns.size());
        products_.multiply(value_, batch, features, columns, {weights_}, rows.size(), {softmax_.results},
                           first > 0);
      }
      simd::finish(softmax_);
      log_sum_exp_({only, rows}, softmax_.largest, softmax_.total);
      store_({only, rows, features}, softmax_.results);
    }

   private:
    void hide_later_keys(Range queries, Range keys) {
      for (int64_t key = std::max(keys.begin, queries.begin + 1); key < keys.end; ++key)
        std::fill_n(weights_ + (key - keys.begin) * kSide, key - queries.begin, -INFINITY);
    }

    const ForwardKernel& kernel_;
    PortRunner left_;
    RowOperand::Reader right_;
    PortRunner weight_;
    RowOperand::Reader value_;
    PortRunner log_sum_exp_;
    PortRunner store_;
    float* packed_left_;
    float* scores_;
    float* weights_;
    float* factors_;
    simd::RunningSoftmax softmax_;
    Products products_;
  };

  bool is_causal_;
  bool has_factors_;
  int64_t batches_;
  Range rows_;
  Range columns_;
  Range depth_;
  Range features_;
  PortCode left_;
  RowOperand right_;
  PortCode weight_;
  RowOperand value_;
  PortCode log_sum_exp_;
  PortCode store_;
};

}  // namespace
}  // namespace pumice::cpu::attention

namespace pumice::cpu {

std::unique_ptr<Kernel> lower(const graph::Attention& attention, const graph::Attention::Ports& ports,
                              Lowering to) {
  return std::make_unique<attention::ForwardKernel>(attention, ports, to);
}

}  // namespace pumice::cpu
