#include "cpu/kernels/kernels.h"
#include "cpu/kernels/sweep.h"
#include "cpu/ports/port_code.h"

namespace pumice::cpu {
namespace {

class MapKernel final : public Sweep {
 public:
  MapKernel(const graph::Port& store, Lowering to)
      : elements_{0, store.shape.product()}, store_(store, {.usual = {elements_.end}}, to.signature) {
    const Geometry& geometry = store_.geometry;
    // A task takes whole rows if they are short, and enough of them to fill strips that span rows.
    const int64_t wanted =
        kCyclesInATask * elements_.end / std::max<int64_t>(store_.cycles(elements_.end), 1);
    int64_t granule = simd::kStripVectors * simd::lanes();
    for (int dim = geometry.shape.size() - 1; dim >= 0; --dim) {
      const int64_t band = 2 * simd::kStripVectors * geometry.pitches[dim];
      const bool is_vital = dim == geometry.turned_dim || dim == geometry.lane_dim;
      if (dim + 1 < geometry.shape.size() && (band <= 2 * wanted || is_vital)) granule = band;
    }
    piece_ = round_up(std::max<int64_t>(wanted, 1), granule);
  }

  bool likes_company() const override { return tasks() == 1; }
  int64_t tasks() const override { return ceil_div(elements_.end, piece_); }
  int64_t cycles() const override { return store_.cycles(elements_.end); }

  void work(const Launch& launch, Stint& stint) const override {
    PortRunner store(store_, launch, stint.scratch());
    while (const auto task = stint.next()) store({elements_.piece(*task, piece_)});
  }

 private:
  Range elements_;
  PortCode store_;
  int64_t piece_;
};

}  // namespace

std::unique_ptr<Kernel> lower(const graph::Map& /*map*/, const graph::Map::Ports& ports, Lowering to) {
  return std::make_unique<MapKernel>(ports.store, to);
}

}  // namespace pumice::cpu
