#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"

namespace pumice::vulkan {
namespace {

using graph::SplitAttention;

/// Cuts SplitAttention into a dispatch for the slices and, if there are several, one that merges them. If the
/// heads alone fill the device, each workgroup walks along all of its slices instead.
class Splitter {
 public:
  Splitter(const SplitAttention::Ports& ports, const Traits& device)
      : ports_(ports),
        batches_(ports.store.axis_size(0)),
        rows_(ports.store.axis_size(1)),
        quads_(ceil_div(ports.store.axis_size(kLastAxis), 4)),
        lanes_(std::min<int64_t>(SplitAttention::kSlice / quads_, 32)),
        row_groups_(ceil_div(rows_, std::min(kMostRows, lanes_))),
        walks_(batches_ * row_groups_ >= device.compute_units),
        slices_(walks_ ? 1 : ceil_div(ports.key.axis_size(1), SplitAttention::kSlice)) {
    if (slices_ > 1)
      saved_ = std::make_shared<graph::Storage>(batches_ * rows_ * slices_ * (quads_ + 1) * 16);
  }

  Dispatches write() const { return saved_ ? Dispatches{attend(), merge()} : Dispatches{attend()}; }

 private:
  static constexpr int kLastAxis = 2;
  /// A thread keeps a score and four sums for each row.
  static constexpr int64_t kMostRows = 8;

  KernelWriter begin(bool reads) const {
    KernelWriter out(SplitAttention::kName);
    const bool finishes = !reads || !saved_;
    out.define("SLICE", SplitAttention::kSlice);
    out.define("QUADS", quads_);
    out.define("READS", reads);
    out.define("FINISHES", finishes);
    out.uint_argument("batches", batches_);
    out.uint_argument("rows", rows_);
    write_port(out, "length", ports_.length);
    if (saved_) {
      out.uint_argument("slices", slices_);
      out.address_argument("saved", {saved_, {0, saved_->bytes}, reads});
    }
    if (finishes) {
      out.uint_argument("width", ports_.store.axis_size(kLastAxis));
      write_port(out, "result", ports_.store, {{DType::F32}, kLastAxis});
      write_port(out, "statistic", ports_.log_sum_exp, {{DType::F32, DType::F32}});
      out.include("attention/result.glsl");
    }
    out.include("attention/split.glsl");
    return out;
  }

  Dispatch attend() const {
    KernelWriter out = begin(/*reads=*/true);
    out.define("THREADS", SplitAttention::kSlice);
    out.define("ROWS", ceil_div(rows_, row_groups_));
    out.define("LANES", lanes_);
    out.define("WALKS", walks_);
    out.uint_argument("row_groups", row_groups_);
    for (const auto& [name, port] :
         {std::pair("query", &ports_.query), {"key", &ports_.key}, {"value", &ports_.value}}) {
      out.define(fmt::format("{}_LENGTH", name), port->axis_size(kLastAxis));
      write_port(out, name, *port, {.vector_axis = kLastAxis});
      out.include("attention/split_operand.glsl", name);
    }
    write_port(out, "weight", ports_.weight, {{DType::F32}});
    out.include("attention/split_slice.glsl");
    return out.finish(slices_ * batches_ * row_groups_);
  }

  Dispatch merge() const {
    constexpr int64_t kThreads = 64;
    KernelWriter out = begin(/*reads=*/false);
    out.define("THREADS", kThreads);
    out.include("attention/split_merge.glsl");
    Dispatch dispatch = out.finish(ceil_div(batches_ * rows_ * quads_, kThreads));
    dispatch.work = saved_->bytes * graph::kWorkPerElement;
    return dispatch;
  }

  const SplitAttention::Ports& ports_;
  int64_t batches_;
  int64_t rows_;
  int64_t quads_;
  int64_t lanes_;
  int64_t row_groups_;
  bool walks_;
  int64_t slices_;
  graph::StorageRef saved_;
};

}  // namespace

Dispatches lower(const SplitAttention& /*attention*/, const SplitAttention::Ports& ports,
                 const Target& target) {
  return Splitter(ports, target.device).write();
}

}  // namespace pumice::vulkan
