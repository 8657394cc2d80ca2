// The attention of language models, with its cache. Each sequence's length is on the device, and is never
// read back.

#include <cmath>

#include "operators/attending.h"
#include "operators/norms.h"
#include "operators/rotary.h"
#include "operators/table.h"
#include "ops/elementwise/formulas.h"

namespace pumice::onnx {
namespace {

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(const Call& call)
      : call_(call),
        batch_(call.of_rank_at_least(3).shape[0]),
        count_(call.shape(kQueries)[1]),
        total_(call.number(kTotalLength).as<int64_t>()) {
    require(total_ >= count_, "its total length is {}, but it has {} new positions", total_, count_);
    rows_ = find_rows();
    if (call.node.flag("do_rotary")) rotation_ = find_rotation();
  }

  Results run() const {
    auto [query, key, value] = projections();
    query = normalized(query, kQueryNorm, "q_norm_epsilon");
    key = normalized(key, kKeyNorm, "k_norm_epsilon");
    const View keys = extended_cache(kPastKeys, 1, key, rotation_);
    const View values = extended_cache(kPastValues, 2, value, std::nullopt);
    // With room to spare in the cache, the shapes change only now and then, and so do the plans.
    const int64_t reach =
        call_.has(kAddedScores) ? total_ : std::min(round_up(total_, kKeysInAStep), keys.shape[2]);
    ops::Attention attention{.query = query,
                             .key = keys.slice(2, 0, reach),
                             .value = values.slice(2, 0, reach),
                             .mask = mask(reach),
                             .causal = is_first_prompt(),
                             .scale = scale_of(call_.node, query.shape[3]),
                             .key_count = total_};
    if (rotation_) {
      attention.query = ops::empty(call_.stream, query.dtype, query.shape);
      rotate(call_, *rotation_, attention.query, query);
    }
    const View out = add_output(call_, attention);
    attend(call_, attention, call_.node.find<float>("softcap").value_or(0));
    if (call_.has(kSinks) || call_.node.integer("smooth_softmax") == 1) drain_into_sinks(attention);
    return {out, keys, values};
  }

  static void check(const Node& node) {
    require_nothing_newer(
        node, kKeyNorm + 1, 3,
        {"causal", "do_rotary", "kv_num_heads", "local_window_size", "num_heads", "k_norm_epsilon",
         "q_norm_epsilon", "qk_norm_epsilon", "rotary_interleaved", "scale", "smooth_softmax", "softcap"});
    require<Unsupported>(node.find<int64_t>("causal") != 0, "it is not causal");
    require<Unsupported>(!node.has_input(kPastKeys) || node.inputs[kPastKeys].dtype == node.inputs[0].dtype,
                         "its cache has a dtype of its own");
  }

 private:
  static constexpr int64_t kKeysInAStep = 256;

  enum Input : uint8_t {
    kQueries,
    kKeys,
    kValues,
    kPastKeys,
    kPastValues,
    kLastRows,
    kTotalLength,
    kCosines,
    kSines,
    kPositions,
    kAddedScores,
    kSinks,
    kQueryNorm = 14,
    kKeyNorm
  };

  /// Then shorter sequences are padded at their ends, and all start at the first row.
  bool is_first_prompt() const { return count_ == total_; }

  /// The layers of a model have the same lengths, so what depends only on those is computed once.
  View for_all_layers(std::string_view what, const std::function<View()>& make) const {
    return call_.shared(fmt::format("{} {} {} {}", what, count_, total_, call_.node.inputs[kLastRows].name),
                        make);
  }

  /// Where each new position goes in the cache, as (batch, position).
  View find_rows() const {
    require(call_.shape(kLastRows).product() == batch_, "it has {} lengths for {} sequences",
            call_.shape(kLastRows).product(), batch_);
    if (is_first_prompt()) return View::coordinates({batch_, count_}, 1);
    return for_all_layers("rows", [&] {
      View rows = ops::empty(call_.stream, DType::I32, {batch_, count_});
      call_.write(rows, [&](Expression& at) {
        const Value last = at.read(call_.reshape(call_[kLastRows], {batch_, 1}));
        const Value row = last - at.extent(count_ - 1) + at.coordinate(1);
        const Value fits = within(row, at.extent(total_));
        at.fault_if(
            !fits, "GroupQueryAttention: a sequence's length is below its new positions, or above the total");
        return where(fits, row, 0);
      });
      // Models sum a mask that grows, which is planned anew each time. The layers must not share its window.
      call_.stream.record_event();
      return rows;
    });
  }

  Rotation find_rotation() const {
    const View cosines = call_.of_rank_at_least(2, kCosines);
    View positions = rows_;
    if (call_.has(kPositions))
      positions = is_first_prompt() ? counting_from(call_, call_[kPositions], count_) : call_[kPositions];
    return {cosines, call_[kSines], positions, 2 * cosines.shape[1], call_.node.flag("rotary_interleaved")};
  }

  /// By heads. The first input may hold all three.
  std::array<View, 3> projections() const {
    const int64_t heads = call_.node.integer("num_heads");
    const int64_t shared = call_.node.integer("kv_num_heads");
    require(heads > 0 && shared > 0 && call_.shape(kQueries).size() == 3,
            "expected heads, and a query of 3 dimensions");
    if (call_.has(kKeys))
      return {by_heads(call_[kQueries], heads), by_heads(call_[kKeys], shared),
              by_heads(call_[kValues], shared)};
    const View all = by_heads(call_[kQueries], heads + 2 * shared);
    return {all.slice(1, 0, heads), all.slice(1, heads, shared), all.slice(1, heads + shared, shared)};
  }

  View normalized(const View& heads, Input weight, std::string_view own_epsilon) const {
    if (!call_.has(weight)) return heads;
    const float epsilon = call_.node.find<float>(own_epsilon).value_or(call_.node.real("qk_norm_epsilon"));
    return rms_normalized(call_, heads, 3, weight, epsilon);
  }

  /// The past and then `latest`. If the user bound the past and the present to one tensor, only the new rows
  /// are written.
  View extended_cache(Input past, size_t output, const View& latest,
                      const std::optional<Rotation>& rotation) const {
    Dims shape{batch_, latest.shape[1], count_, latest.shape[3]};
    ops::require_shape(call_.node.type, "a key or value", latest, shape);
    if (call_.has(past)) {
      shape[2] = call_.of_rank_at_least(4, past).shape[2];
      ops::require_shape(call_.node.type, "the past", call_[past], shape);
    }
    shape[2] = std::max(shape[2], total_);
    View present = call_.destination(shape, output);
    if (!call_.has(past) || !present.same_elements(call_[past])) copy_past(present, past);

    const ops::Subscript row = row_at(rows_, present, 2);
    const View first_rows = present.slice(2, 0, 1).expand(latest.shape);
    if (rotation) {
      rotate(call_, *rotation, first_rows, latest, {&row, 1});
    } else {
      ops::for_each(call_.stream, call_.node.type, latest, [&](Expression& at) {
        const Value element = at.read(latest);
        at.write(first_rows, element, ops::follow(at, call_.node.type, first_rows, {&row, 1}));
      });
    }
    return present;
  }

  /// Zeros follow each sequence's past.
  void copy_past(const View& present, Input input) const {
    if (is_first_prompt() || !call_.has(input) || call_.shape(input).product() == 0 || count_ == 0)
      return ops::fill(call_.stream, present, 0);
    const View past = call_[input];
    call_.write(present, [&](Expression& at) {
      const Value first_new = at.read(padded_to_rank(rows_.select(1, 0), 4));
      const Value end = min(first_new, at.extent(past.shape[2]));
      return at.read(past.slice(2, 0, present.shape[2]),
                     {.guard = at.coordinate(2) < end, .bounds = past.span()});
    });
  }

  /// All that is added to the scores, beside what the causal kernel hides by itself.
  std::optional<View> mask(int64_t reach) const {
    const int64_t window = call_.node.integer("local_window_size");
    const bool has_window = window >= 0 && window < total_;
    std::optional<View> hidden;
    if (has_window || !is_first_prompt())
      hidden =
          for_all_layers(fmt::format("mask {} {}", window, reach), [&] { return hide_keys(window, reach); });
    if (!call_.has(kAddedScores)) return hidden;
    const View given = call_.of_rank_at_least(4, kAddedScores);
    require(given.shape[3] >= total_, "its bias covers {} of {} keys", given.shape[3], total_);
    View added = given.slice(3, 0, total_);
    if (!hidden) return added;
    return call_.map(broadcast(added.shape, hidden->shape), [&](Expression& at) {
      const Value bias = at.read(added);
      return bias + at.read(*hidden);
    });
  }

  View hide_keys(int64_t window, int64_t reach) const {
    View hidden = ops::empty(call_.stream, DType::F32, {batch_, 1, count_, reach});
    call_.write(hidden, [&](Expression& at) {
      const Value row = at.read(rows_.repeat(1, 1).repeat(3, 1));
      const Value age = row - at.coordinate(3);
      return where(within(age, at.extent(window >= 0 ? window : total_)), at.constant(0, DType::F32),
                   -INFINITY);
    });
    return hidden;
  }

  /// A sink is one more score for each head, whose value is zero.
  void drain_into_sinks(const ops::Attention& attention) const {
    if (call_.has(kSinks))
      ops::require_shape(call_.node.type, "the sinks", call_[kSinks], {attention.query.shape[1]});
    call_.write(attention.output, [&](Expression& at) {
      const Value total = at.read(attention.log_sum_exp.repeat(3, 1));
      const Value kept =
          ops::sigmoid(call_.has(kSinks) ? total - at.read(padded_to_rank(call_[kSinks], 3)) : total);
      return kept * at.read(attention.output);
    });
  }

  const Call& call_;
  int64_t batch_;
  /// The new positions, and the longest sequence with them.
  int64_t count_;
  int64_t total_;
  View rows_;
  std::optional<Rotation> rotation_;
};

}  // namespace

Table group_query_attention_operators() {
  return {{"com.microsoft.GroupQueryAttention",
           {[](const Call& call) { return GroupQueryAttention(call).run(); }, GroupQueryAttention::check}}};
}

}  // namespace pumice::onnx
