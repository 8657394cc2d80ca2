// One operand is packed into panels and read as vectors, and the other's elements are broadcast. Either may
// take either part, and the cheaper way is chosen: the sums are the same.

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/product/blocking.h"
#include "cpu/kernels/product/panel_operand.h"
#include "cpu/kernels/product/row_operand.h"
#include "cpu/simd/folds.h"
#include "cpu/workers.h"

namespace pumice::cpu {
namespace {

/// Narrow integers of any two types fit in 16 bits.
DType common_operand_type(const graph::Matmul::Ports& ports) {
  const DType a = operand_type(ports.a);
  const DType b = operand_type(ports.b);
  if (a == b) return a;
  return std::max(a, b) <= DType::I16 ? DType::I16 : yield_type(ports.a);
}

class MatmulKernel final : public Kernel {
 public:
  /// The rows are those of `a`.
  MatmulKernel(const graph::Matmul::Ports& ports, Lowering to)
      : type_(yield_type(ports.a)),
        multiplier_(simd::multiplier(common_operand_type(ports))),
        blocking_(ports.store.axis_size(0), ports.store.axis_size(1), ports.store.axis_size(2),
                  ports.a.axis_size(2), multiplier_, to.processor),
        pitch_(round_up(std::min(blocking_.block_columns, blocking_.columns.end), 16) | 16),
        a_(ports.a, {multiplier_, blocking_.strip_rows, blocking_.run, blocking_.columns.end > 64},
           to.signature),
        b_(ports.b, {multiplier_, blocking_.block_columns, blocking_.run, blocking_.held_depth},
           to.signature),
        store_(
            ports.store,
            {.given = {{type_, {0, pitch_, 1}}}, .usual = {1, blocking_.strip_rows, blocking_.block_columns}},
            to.signature) {
    if (blocking_.slices > 1)
      partials_ = to.signature.add_scratch(blocking_.tasks() * sums_bytes(blocking_.block_rows));
  }

  int64_t cycles() const {
    const int64_t rows = blocking_.batches * blocking_.rows.end;
    const int64_t depth = blocking_.depth.end;
    const int64_t vectors = ceil_div(blocking_.columns.end, multiplier_.vector_width);
    // A lone vector needs a load for each multiplication.
    const int64_t quarters = 4 * vectors + (vectors % 4 == 1 ? 1 : 0);
    const int64_t multiplying = round_up(rows, multiplier_.row_granule) * depth * quarters *
                                multiplier_.vector_width / (4 * multiplier_.speed);
    return multiplying + a_.cycles(rows * depth) * blocking_.column_blocks +
           b_.cycles(blocking_.batches * blocking_.columns.end * depth) +
           store_.cycles(rows * blocking_.columns.end);
  }

  void run(const Launch& launch) const override {
    const std::byte* const kept = b_.find_kept(launch);
    launch.workers.share(blocking_.tasks(), cycles(), [&](Share& share) {
      Worker worker(*this, kept, launch, share.scratch());
      while (const auto task = share.next()) worker.multiply(*task);
    });
    if (blocking_.slices > 1) add_slices(launch);
  }

 private:
  int64_t sums_bytes(int64_t rows) const { return rows * pitch_ * size_of(type_); }

  class Worker {
   public:
    Worker(const MatmulKernel& kernel, const std::byte* kept, const Launch& launch, Scratch& scratch)
        : kernel_(kernel),
          blocking_(kernel.blocking_),
          a_(kernel.a_, launch, scratch),
          b_(kernel.b_, kept, launch, scratch),
          store_(kernel.store_, launch, scratch),
          has_one_run_(blocking_.depth.end == blocking_.run),
          sums_(blocking_.slices > 1 ? launch.at(kernel.partials_)
                                     : scratch.take(kernel.sums_bytes(has_one_run_ ? blocking_.strip_rows
                                                                                   : blocking_.block_rows))) {
    }

    void multiply(int64_t index) {
      const Blocking::Task task = blocking_.task(index);
      const Blocking::Task next_task = index + 1 < blocking_.tasks() ? blocking_.task(index + 1) : task;
      std::byte* const sums =
          sums_ + (blocking_.slices > 1 ? index * kernel_.sums_bytes(blocking_.block_rows) : 0);
      for (int64_t k = task.depth.begin; k < task.depth.end; k += blocking_.run) {
        const Range depth = task.depth.from(k, blocking_.run);
        const bool is_last = depth.end == task.depth.end;
        const bool stores = is_last && blocking_.slices == 1;
        const Blocking::Task& next = is_last ? next_task : task;
        const Range next_depth = next.depth.from(is_last ? next.depth.begin : depth.end, blocking_.run);
        const simd::Panels panels = b_.get(task.batch, task.columns, depth);
        fetcher_.clear();
        b_.foresee(next.batch, next.columns, next_depth, fetcher_);
        const int64_t next_panel_lines = fetcher_.lines();

        for (int64_t row = task.rows.begin; row < task.rows.end; row += blocking_.strip_rows) {
          const Range rows = task.rows.from(row, blocking_.strip_rows);
          const Region region{Range::only(task.batch), rows, task.columns};
          if (rows.end < task.rows.end) {
            a_.foresee(task.batch, task.rows.from(rows.end, blocking_.strip_rows), depth, fetcher_);
          } else {
            a_.foresee(next.batch, next.rows.piece(0, blocking_.strip_rows), next_depth, fetcher_);
          }
          if (stores) store_.foresee(region, fetcher_);
          fetcher_.defer(next_panel_lines * (task.rows.end - rows.end) / task.rows.size());
          std::byte* const strip = sums + (has_one_run_ ? 0 : kernel_.sums_bytes(row - task.rows.begin));
          kernel_.multiplier_.multiply(
              {a_.get(task.batch, rows, depth), panels, strip, kernel_.pitch_, rows.size(),
               task.columns.size(), kernel_.multiplier_.steps_in(depth.size()), k > task.depth.begin},
              fetcher_);
          if (stores) store_(region, strip);
        }
      }
    }

   private:
    const MatmulKernel& kernel_;
    const Blocking& blocking_;
    RowOperand::Reader a_;
    PanelOperand::Reader b_;
    PortRunner store_;
    bool has_one_run_;
    std::byte* sums_;
    simd::Fetcher fetcher_;
  };

  void add_slices(const Launch& launch) const {
    const simd::Folder sum = simd::folder(graph::Reducer::Sum, type_, type_);
    const int64_t blocks = blocking_.column_blocks * blocking_.row_blocks;
    const int64_t strips = ceil_div(blocking_.block_rows, blocking_.strip_rows);
    const int64_t block_bytes = sums_bytes(blocking_.block_rows);
    launch.workers.share(
        blocking_.batches * blocks * strips, blocking_.tasks() * block_bytes / 16, [&](Share& share) {
          PortRunner store(store_, launch, share.scratch());
          while (const auto index = share.next()) {
            const int64_t block = *index / strips;
            const int64_t first = block / blocks * blocks * blocking_.slices + block % blocks;
            const Blocking::Task task = blocking_.task(first);
            const Range rows = task.rows.piece(*index % strips, blocking_.strip_rows);
            std::byte* const sums =
                launch.at(partials_) + first * block_bytes + sums_bytes(rows.begin - task.rows.begin);
            for (int64_t slice = 1; slice < blocking_.slices; ++slice)
              sum.merge({sums}, {sums + slice * blocks * block_bytes}, rows.size() * pitch_, 1, 1);
            store({Range::only(task.batch), rows, task.columns}, sums);
          }
        });
  }

  DType type_;
  simd::Multiplier multiplier_;
  Blocking blocking_;
  /// Of the sums. An odd number of cache lines apart, their rows fall in different sets.
  int64_t pitch_;
  RowOperand a_;
  PanelOperand b_;
  PortCode store_;
  size_t partials_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> lower(const graph::Matmul& /*matmul*/, const graph::Matmul::Ports& ports,
                              Lowering to) {
  Signature swapped_signature = to.signature;
  auto direct = std::make_unique<MatmulKernel>(ports, to);
  auto swapped =
      std::make_unique<MatmulKernel>(graph::Matmul::Ports{ports.b, ports.a, transposed(ports.store)},
                                     Lowering{to.processor, swapped_signature});
  if (direct->cycles() <= swapped->cycles()) return direct;
  to.signature = std::move(swapped_signature);
  return swapped;
}

}  // namespace pumice::cpu
