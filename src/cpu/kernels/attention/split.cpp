// With few queries, vectors run along the keys for the scores, and along the features for the results.

#include <cmath>
#include <numeric>

#include "cpu/kernels/attention/tiles.h"
#include "cpu/kernels/kernels.h"
#include "cpu/simd/softmax.h"
#include "cpu/workers.h"

namespace pumice::cpu::attention {
namespace {

class SplitKernel final : public Kernel {
 public:
  SplitKernel(const graph::SplitAttention::Ports& ports, Lowering to)
      : batches_(ports.store.axis_size(0)),
        rows_{0, ports.store.axis_size(1)},
        depth_{0, ports.query.axis_size(2)},
        features_{0, ports.store.axis_size(2)},
        tile_rows_(even_length(rows_.end, kMostRows)),
        row_tiles_(ceil_div(rows_.end, tile_rows_)),
        pitch_(round_up(features_.end, 16)),
        length_(ports.length, {.yields = {{DType::I32, {1}}}, .usual = {1}}, to.signature),
        query_(ports.query, {.yields = {by_row(kPitch)}, .usual = {1, tile_rows_, depth_.end}}, to.signature),
        key_(ports.key, {.yields = {kBySecond}, .usual = {1, kSide, depth_.end}}, to.signature),
        value_(ports.value, {.yields = {by_row(pitch_)}, .usual = {1, kSide, features_.end}}, to.signature),
        weight_(ports.weight, {{by_row(kPitch)}, {by_row(kPitch)}, {1, tile_rows_, kSlice}}, to.signature),
        log_sum_exp_(ports.log_sum_exp, {.given = {2, {DType::F32, {0, 1}}}, .usual = {1, tile_rows_}},
                     to.signature),
        store_(ports.store, {.given = {by_row(pitch_)}, .usual = {1, tile_rows_, features_.end}},
               to.signature) {
    if (const int64_t slices = ceil_div(ports.key.axis_size(1), kSlice); slices > 1)
      parts_ = to.signature.add_scratch(batches_ * row_tiles_ * slices * part_floats() * size_of(DType::F32));
    std::iota(steps_.begin(), steps_.end(), 0);
    for (size_t row = 0; row < offsets_.size(); ++row) offsets_[row] = static_cast<int64_t>(row) * kPitch;
  }

  void run(const Launch& launch) const override {
    int32_t length = 0;
    launch.workers.share(1, 0,
                         [&](Share& share) { PortRunner(length_, launch, share.scratch())({}, &length); });
    const Range keys{0, length};
    const int64_t tiles = batches_ * row_tiles_;
    const int64_t slices = ceil_div(length, kSlice);
    const int64_t cycles = tiles * length * (depth_.end + features_.end) * (tile_rows_ + 8) / 16;
    const auto part = [&](int64_t tile, int64_t slice) {
      return launch.at<float>(parts_) + (tile * slices + slice) * part_floats();
    };
    launch.workers.share(tiles * slices, cycles, [&](Share& share) {
      Attender attender(*this, launch, share.scratch());
      Finisher finisher(*this, launch, share.scratch());
      float* const whole = share.scratch().take<float>(part_floats()).data();
      // The heads of a key often lie side by side.
      while (const auto task = share.next()) {
        const auto [slice, tile] = std::div(*task, tiles);
        attender.attend(tile, keys.piece(slice, kSlice), slices > 1 ? part(tile, slice) : whole);
        if (slices == 1) finisher.finish(tile, whole, 1);
      }
    });
    if (slices == 1) return;
    launch.workers.share(tiles, tiles * slices * part_floats() / 4, [&](Share& share) {
      Finisher finisher(*this, launch, share.scratch());
      while (const auto tile = share.next()) finisher.finish(*tile, part(*tile, 0), slices);
    });
  }

 private:
  static constexpr int64_t kSlice = graph::SplitAttention::kSlice;
  static constexpr int64_t kMostRows = 16;
  /// Of the queries and of the scores.
  static constexpr int64_t kPitch = std::max(kSlice, graph::SplitAttention::kWidest) + 16;

  static Exchange by_row(int64_t pitch) { return {DType::F32, {0, pitch, 1}}; }

  /// What one slice gives a tile of rows: their weighted sums, their largest logits, and their totals.
  int64_t part_floats() const { return tile_rows_ * (pitch_ + 2); }
  float* largest_in(float* part) const { return part + tile_rows_ * pitch_; }
  float* totals_in(float* part) const { return largest_in(part) + tile_rows_; }

  Range batch_of(int64_t tile) const { return Range::only(tile / row_tiles_); }
  Range rows_of(int64_t tile) const { return rows_.piece(tile % row_tiles_, tile_rows_); }

  class Attender {
   public:
    Attender(const SplitKernel& kernel, const Launch& launch, Scratch& scratch)
        : kernel_(kernel),
          query_(kernel.query_, launch, scratch),
          key_(kernel.key_, launch, scratch),
          value_(kernel.value_, launch, scratch),
          weight_(kernel.weight_, launch, scratch),
          queries_(scratch.take<float>(kernel.tile_rows_ * kPitch).data()),
          scores_(scratch.take<float>(kernel.tile_rows_ * kPitch).data()),
          weights_(scratch.take<float>(kernel.tile_rows_ * kPitch).data()),
          block_(take_zeroed(scratch, kSide * std::max(kernel.depth_.end, kernel.pitch_))) {}

    void attend(int64_t tile, Range keys, float* part) {
      const Range batch = kernel_.batch_of(tile);
      const Range rows = kernel_.rows_of(tile);
      const Range depth = kernel_.depth_;
      const Range features = kernel_.features_;
      query_({batch, rows, depth}, queries_);
      for (int64_t first = 0; first < keys.size(); first += kSide) {
        const Range block = keys.from(keys.begin + first, kSide);
        key_({batch, block, depth}, block_);
        products_.fetcher.clear();
        value_.foresee({batch, block, features}, products_.fetcher);
        key_.foresee({batch, keys.from(block.end, kSide), depth}, products_.fetcher);
        products_.multiply(rows_at(queries_), rows.size(), depth.end, {block_}, block.size(),
                           {scores_ + first, kPitch}, false);
      }
      weight_({batch, rows, keys}, scores_, weights_);
      for (int64_t row = 0; row < rows.size(); ++row) {
        const simd::RowSoftmax softmax = simd::soften_row(weights_ + row * kPitch, keys.size());
        kernel_.largest_in(part)[row] = softmax.largest;
        kernel_.totals_in(part)[row] = softmax.total;
      }
      for (int64_t first = 0; first < keys.size(); first += kSide) {
        const Range block = keys.from(keys.begin + first, kSide);
        value_({batch, block, features}, block_);
        products_.multiply(rows_at(weights_ + first), rows.size(), block.size(), {block_, kernel_.pitch_},
                           features.end, {part, kernel_.pitch_}, first > 0);
      }
    }

   private:
    simd::Rows rows_at(const float* first) const {
      return {first, kernel_.offsets_.data(), kernel_.steps_.data()};
    }

    const SplitKernel& kernel_;
    PortRunner query_;
    PortRunner key_;
    PortRunner value_;
    PortRunner weight_;
    float* queries_;
    float* scores_;
    float* weights_;
    /// Some keys, or their values.
    float* block_;
    Products products_;
  };

  class Finisher {
   public:
    Finisher(const SplitKernel& kernel, const Launch& launch, Scratch& scratch)
        : kernel_(kernel),
          log_sum_exp_(kernel.log_sum_exp_, launch, scratch),
          store_(kernel.store_, launch, scratch) {}

    /// Merges the parts of `slices` into the first, and stores that.
    void finish(int64_t tile, float* parts, int64_t slices) {
      const Range rows = kernel_.rows_of(tile);
      for (int64_t row = 0; row < rows.size(); ++row) merge(row, parts, slices);
      log_sum_exp_({kernel_.batch_of(tile), rows}, kernel_.largest_in(parts), kernel_.totals_in(parts));
      store_({kernel_.batch_of(tile), rows, kernel_.features_}, parts);
    }

   private:
    void merge(int64_t row, float* parts, int64_t slices) const {
      const auto part = [&](int64_t slice) { return parts + slice * kernel_.part_floats(); };
      float largest = -INFINITY;
      for (int64_t slice = 0; slice < slices; ++slice)
        largest = std::max(largest, kernel_.largest_in(part(slice))[row]);
      // A row that is masked throughout gives zeros.
      if (largest == -INFINITY) largest = 0;
      const std::span sums(parts + row * kernel_.pitch_, kernel_.features_.end);
      float total = 0;
      for (int64_t slice = 0; slice < slices; ++slice) {
        const float factor = std::exp(kernel_.largest_in(part(slice))[row] - largest);
        total += factor * kernel_.totals_in(part(slice))[row];
        for (const float* added = part(slice) + row * kernel_.pitch_; float& sum : sums)
          sum = factor * *added++ + (slice > 0 ? sum : 0);
      }
      const float scale = total == 0 ? 0 : 1 / total;
      for (float& sum : sums) sum *= scale;
      kernel_.largest_in(parts)[row] = largest;
      kernel_.totals_in(parts)[row] = total == 0 ? 0 : std::log(total);
    }

    const SplitKernel& kernel_;
    PortRunner log_sum_exp_;
    PortRunner store_;
  };

  int64_t batches_;
  Range rows_;
  Range depth_;
  Range features_;
  int64_t tile_rows_;
  int64_t row_tiles_;
  /// Of the values and of the sums.
  int64_t pitch_;
  PortCode length_;
  PortCode query_;
  PortCode key_;
  PortCode value_;
  PortCode weight_;
  PortCode log_sum_exp_;
  PortCode store_;
  size_t parts_ = 0;
  std::array<int64_t, kMostRows> offsets_{};
  std::array<int64_t, kPitch> steps_{};
};

}  // namespace
}  // namespace pumice::cpu::attention

namespace pumice::cpu {

std::unique_ptr<Kernel> lower(const graph::SplitAttention& /*attention*/,
                              const graph::SplitAttention::Ports& ports, Lowering to) {
  return std::make_unique<attention::SplitKernel>(ports, to);
}

}  // namespace pumice::cpu
