// Rows are short by the time that they get here, so vectors run across them.

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/reducers.h"
#include "cpu/ports/port_code.h"
#include "cpu/workers.h"

namespace pumice::cpu {
namespace {

class ScanKernel final : public Kernel {
 public:
  ScanKernel(const graph::Scan& scan, const graph::Scan::Ports& ports, Lowering to)
      : rows_{0, ports.load.axis_size(0)},
        columns_{0, ports.load.axis_size(1)},
        block_rows_(even_length(rows_.end, 4096 / columns_.end, 16)),
        reducers_({&scan.reducer, 1}, ports.load),
        block_{reducers_.term_types().front(), {1, block_rows_}},
        load_(ports.load, {.yields = {block_}, .usual = {block_rows_, columns_.end}}, to.signature),
        store_(ports.store, {.given = {block_}, .usual = {block_rows_, columns_.end}}, to.signature) {}

  void run(const Launch& launch) const override {
    const int64_t elements = rows_.end * columns_.end;
    launch.workers.share(ceil_div(rows_.end, block_rows_), load_.cycles(elements) + store_.cycles(elements),
                         [&](Share& share) {
                           PortRunner load(load_, launch, share.scratch());
                           PortRunner store(store_, launch, share.scratch());
                           const int64_t column_bytes = block_rows_ * size_of(block_.type);
                           std::byte* const block = share.scratch().take(columns_.end * column_bytes);
                           while (const auto task = share.next()) {
                             const Range rows = rows_.piece(*task, block_rows_);
                             load({rows, columns_}, block);
                             for (int64_t column = 1; column < columns_.end; ++column)
                               reducers_.merge({block + column * column_bytes},
                                               {block + (column - 1) * column_bytes}, rows.size(), 1, column);
                             store({rows, columns_}, block);
                           }
                         });
  }

 private:
  Range rows_;
  Range columns_;
  int64_t block_rows_;
  Reducers reducers_;
  Exchange block_;
  PortCode load_;
  PortCode store_;
};

}  // namespace

std::unique_ptr<Kernel> lower(const graph::Scan& scan, const graph::Scan::Ports& ports, Lowering to) {
  return std::make_unique<ScanKernel>(scan, ports, to);
}

}  // namespace pumice::cpu
