// Vectors run along keys. A task that has a whole head gets all three gradients from five products for each
// tile. With too few heads to share out, tasks take either some keys or some queries, and each computes the
// scores.

#include "cpu/kernels/attention/tiles.h"
#include "cpu/kernels/kernels.h"
#include "cpu/workers.h"

namespace pumice::cpu::attention {
namespace {

void hide_later_keys(float* tile, Range queries, Range keys) {
  for (int64_t query = queries.begin; query < std::min(queries.end, keys.end - 1); ++query) {
    const int64_t seen = std::max<int64_t>(query + 1 - keys.begin, 0);
    std::fill_n(tile + (query - queries.begin) * kSide + seen, keys.size() - seen, 0);
  }
}

class GradientsKernel final : public Kernel {
 public:
  GradientsKernel(const graph::AttentionGradients& gradients, const graph::AttentionGradients::Ports& ports,
                  Lowering to)
      : is_causal_(gradients.causal),
        wants_value_(ports.value_gradient.has_effect()),
        wants_key_(ports.key_gradient.has_effect()),
        wants_query_(ports.query_gradient.has_effect()),
        heads_(ports.key_gradient.axis_size(0)),
        sharers_(ports.query.axis_size(0) / heads_),
        queries_{0, ports.weight.axis_size(1)},
        keys_{0, ports.weight.axis_size(2)},
        depth_{0, ports.query.axis_size(2)},
        features_{0, ports.value.axis_size(2)},
        depth_pitch_(round_up(depth_.end, 16)),
        // Threads idle for up to one task at the end, which has to cost less than two more products.
        takes_whole_heads_(5 * round_up(heads_, to.processor.threads) <= 7 * heads_),
        query_(row_operand(ports.query, kSide, depth_.end, to.signature)),
        query_by_depth_(row_operand(transposed(ports.query), depth_.end, kSide, to.signature)),
        upstream_(row_operand(ports.output_gradient, kSide, features_.end, to.signature)),
        upstream_by_feature_(
            row_operand(transposed(ports.output_gradient), features_.end, kSide, to.signature)),
        key_(ports.key, {.yields = {kBySecond}, .usual = {1, kSide, depth_.end}}, to.signature),
        key_by_depth_(ports.key,
                      {.yields = {{DType::F32, {0, depth_pitch_, 1}}}, .usual = {1, kSide, depth_.end}},
                      to.signature),
        value_(ports.value, {.yields = {kBySecond}, .usual = {1, kSide, features_.end}}, to.signature),
        weight_(ports.weight, {{kByThird, kByThird}, {kByThird, kByThird}, {1, kSide, kSide}}, to.signature),
        value_gradient_(ports.value_gradient, {.given = {kBySecond}, .usual = {1, kSide, features_.end}},
                        to.signature),
        key_gradient_(ports.key_gradient, {.given = {kBySecond}, .usual = {1, kSide, depth_.end}},
                      to.signature),
        query_gradient_(ports.query_gradient,
                        {.given = {{DType::F32, {0, depth_pitch_, 1}}}, .usual = {1, kSide, depth_.end}},
                        to.signature) {}

  void run(const Launch& launch) const override {
    const int64_t key_tasks =
        takes_whole_heads_ || !(wants_key_ || wants_value_) ? 0 : ceil_div(keys_.end, kSide);
    const int64_t query_tasks = takes_whole_heads_ ? 1 : wants_query_ ? ceil_div(queries_.end, 4 * kSide) : 0;
    const int64_t cycles =
        heads_ * sharers_ * queries_.end * round_up(keys_.end, 16) * (depth_.end + features_.end) / 12;
    launch.workers.share(heads_ * (key_tasks + query_tasks), cycles, [&](Share& share) {
      Worker worker(*this, launch, share.scratch());
      while (const auto task = share.next()) {
        const int64_t head = *task / (key_tasks + query_tasks);
        const int64_t part = *task % (key_tasks + query_tasks);
        if (takes_whole_heads_) {
          worker.run({head, queries_, keys_, true, wants_query_});
        } else if (part < key_tasks) {
          worker.run({head, queries_, keys_.piece(part, kSide), true, false});
        } else {
          worker.run({head, queries_.piece(part - key_tasks, 4 * kSide), keys_, false, true});
        }
      }
    });
  }

 private:
  struct Task {
    int64_t head;
    Range queries;
    Range keys;
    /// Which gradients it finishes.
    bool for_keys;
    bool for_queries;
  };

  class Worker {
   public:
    Worker(const GradientsKernel& kernel, const Launch& launch, Scratch& scratch)
        : kernel_(kernel),
          query_(kernel.query_, launch, scratch),
          query_by_depth_(kernel.query_by_depth_, launch, scratch),
          upstream_(kernel.upstream_, launch, scratch),
          upstream_by_feature_(kernel.upstream_by_feature_, launch, scratch),
          key_(kernel.key_, launch, scratch),
          key_by_depth_(kernel.key_by_depth_, launch, scratch),
          value_(kernel.value_, launch, scratch),
          weight_(kernel.weight_, launch, scratch),
          value_gradient_(kernel.value_gradient_, launch, scratch),
          key_gradient_(kernel.key_gradient_, launch, scratch),
          query_gradient_(kernel.query_gradient_, launch, scratch),
          keys_(take_zeroed(scratch, kernel.depth_.end * kSide)),
          keys_by_depth_(take_zeroed(scratch, kSide * kernel.depth_pitch_)),
          values_(take_zeroed(scratch, kernel.features_.end * kSide)),
          key_sums_(scratch.take<float>(kernel.depth_.end * kSide)),
          value_sums_(scratch.take<float>(kernel.features_.end * kSide)),
          query_sums_(scratch.take<float>(kernel.sharers_ * kernel.depth_pitch_ *
                                          (kernel.takes_whole_heads_ ? kernel.queries_.end : 4 * kSide))) {
      for (float*& tile : tiles_) tile = take_zeroed(scratch, kSide * kSide);
      for (int64_t index = 0; index < kSide; ++index) {
        tile_offsets_[index] = index * kSide;
        tile_steps_[index] = index;
      }
    }

    void run(const Task& task) {
      const int64_t first_batch = task.head * kernel_.sharers_;
      const int64_t sharer_size = task.queries.size() * kernel_.depth_pitch_;
      if (task.for_queries) std::fill_n(query_sums_.begin(), kernel_.sharers_ * sharer_size, 0);
      for (int64_t first_key = task.keys.begin; first_key < task.keys.end; first_key += kSide) {
        const Range keys = task.keys.from(first_key, kSide);
        const int64_t first_query = std::max(task.queries.begin, kernel_.is_causal_ ? first_key : 0);
        if (first_query >= task.queries.end && !task.for_keys) break;
        key_({Range::only(first_batch), keys, kernel_.depth_}, keys_);
        value_({Range::only(first_batch), keys, kernel_.features_}, values_);
        if (task.for_queries) key_by_depth_({Range::only(first_batch), keys, kernel_.depth_}, keys_by_depth_);
        std::ranges::fill(key_sums_, 0);
        std::ranges::fill(value_sums_, 0);
        for (int64_t sharer = 0; sharer < kernel_.sharers_; ++sharer) {
          for (int64_t query = first_query; query < task.queries.end; query += kSide) {
            float* const sums = query_sums_.data() + sharer * sharer_size +
                                (query - task.queries.begin) * kernel_.depth_pitch_;
            add_tile(task, first_batch + sharer, task.queries.from(query, kSide), keys,
                     task.for_queries ? sums : nullptr);
          }
        }
        if (!task.for_keys) continue;
        value_gradient_({Range::only(task.head), keys, kernel_.features_}, value_sums_.data());
        key_gradient_({Range::only(task.head), keys, kernel_.depth_}, key_sums_.data());
      }
      for (int64_t sharer = 0; task.for_queries && sharer < kernel_.sharers_; ++sharer)
        query_gradient_({Range::only(first_batch + sharer), task.queries, kernel_.depth_},
                        &query_sums_[sharer * sharer_size]);
    }

   private:
    void add_tile(const Task& task, int64_t batch, Range queries, Range keys, float* query_sums) {
      const auto [scores, weight_gradients, weights, score_gradients] = tiles_;
      const Range depth = kernel_.depth_;
      const Range features = kernel_.features_;
      products_.fetcher.clear();
      upstream_.foresee(batch, task.queries.from(queries.end, kSide), features, products_.fetcher);
      query_.foresee(batch, task.queries.from(queries.end, kSide), depth, products_.fetcher);
      products_.multiply(query_, batch, queries, depth, {keys_}, keys.size(), {scores}, false);
      products_.multiply(upstream_, batch, queries, features, {values_}, keys.size(), {weight_gradients},
                         false);
      weight_({Range::only(batch), queries, keys}, scores, weight_gradients, weights, score_gradients);
      if (kernel_.is_causal_) {
        hide_later_keys(weights, queries, keys);
        hide_later_keys(score_gradients, queries, keys);
      }
      if (task.for_keys && kernel_.wants_value_)
        products_.multiply(upstream_by_feature_, batch, features, queries, {weights}, keys.size(),
                           {value_sums_.data()}, true);
      if (task.for_keys && kernel_.wants_key_)
        products_.multiply(query_by_depth_, batch, depth, queries, {score_gradients}, keys.size(),
                           {key_sums_.data()}, true);
      if (query_sums == nullptr) return;
      const int64_t pitch = kernel_.depth_pitch_;
      products_.multiply({score_gradients, tile_offsets_.data(), tile_steps_.data()}, queries.size(),
                         keys.size(), {keys_by_depth_, pitch}, depth.size(), {query_sums, pitch}, true);
    }

    const GradientsKernel& kernel_;
    RowOperand::Reader query_;
    RowOperand::Reader query_by_depth_;
    RowOperand::Reader upstream_;
    RowOperand::Reader upstream_by_feature_;
    PortRunner key_;
    PortRunner key_by_depth_;
    PortRunner value_;
    PortRunner weight_;
    PortRunner value_gradient_;
    PortRunner key_gradient_;
    PortRunner query_gradient_;
    float* keys_;
    float* keys_by_depth_;
    float* values_;
    std::span<float> key_sums_;
    std::span<float> value_sums_;
    std::span<float> query_sums_;
    std::array<float*, 4> tiles_{};
    std::array<int64_t, kSide> tile_offsets_{};
    std::array<int64_t, kSide> tile_steps_{};
    Products products_;
  };

  bool is_causal_;
  bool wants_value_;
  bool wants_key_;
  bool wants_query_;
  /// Those of the keys, over the whole batch, and how many of the queries' share each.
  int64_t heads_;
  int64_t sharers_;
  Range queries_;
  Range keys_;
  Range depth_;
  Range features_;
  int64_t depth_pitch_;
  bool takes_whole_heads_;
  RowOperand query_;
  RowOperand query_by_depth_;
  RowOperand upstream_;
  RowOperand upstream_by_feature_;
  PortCode key_;
  PortCode key_by_depth_;
  PortCode value_;
  PortCode weight_;
  PortCode value_gradient_;
  PortCode key_gradient_;
  PortCode query_gradient_;
};

}  // namespace
}  // namespace pumice::cpu::attention

namespace pumice::cpu {

std::unique_ptr<Kernel> lower(const graph::AttentionGradients& gradients,
                              const graph::AttentionGradients::Ports& ports, Lowering to) {
  return std::make_unique<attention::GradientsKernel>(gradients, ports, to);
}

}  // namespace pumice::cpu
