// A task takes a band of the rows, and unpacks it a run of the depth at a time, within the cache.

#include <numeric>

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/product/code_order.h"
#include "cpu/kernels/product/row_operand.h"
#include "cpu/kernels/sweep.h"
#include "cpu/ports/port_code.h"
#include "cpu/simd/multiply.h"

namespace pumice::cpu {
namespace {

using graph::PackedProduct;

constexpr int64_t kMostSamplesInCompany = 8;
constexpr int64_t kMostSamplesInATask = 512;
constexpr int64_t kMultiplyAddsInACycle = 8;

int code_bits(const PackedProduct& format) { return format.low_bits + format.high_bits; }

/// How a product is cut up.
struct Method {
  /// Codes go straight to each sample's sums. Or they are unpacked once, and stay bytes or become panels.
  enum Kind : uint8_t { Direct, Quads, Panels };

  Method(const PackedProduct& format, int64_t samples, int64_t rows, int64_t depth, int64_t group_length)
      : rounds(format.may_round_input && format.levels != PackedProduct::Listed && code_bits(format) <= 6 &&
               simd::multiplies_bytes()) {
    const int64_t in_four_words = PackedProduct::kPiece * 8 / format.low_bits;
    const bool words_share_a_group =
        format.low_run <= PackedProduct::kPiece && format.high_bits == 0 && group_length % in_four_words == 0;
    if (samples <= 2 && (words_share_a_group || format.low_run >= PackedProduct::kPiece)) {
      run = depth;
      span = words_share_a_group ? in_four_words : PackedProduct::kPiece;
    } else if (rounds) {
      kind = Quads;
      // The products of longer codes fill 16 bits sooner.
      span = std::gcd(group_length, 512 >> std::max(code_bits(format), 4));
    } else {
      // Panels only need to stay in the second-level cache, and a wide band reads the samples fewer times.
      kind = Panels;
      band = even_length(rows, 128, std::lcm(simd::multiplier(DType::F32).panel_width, 2 * simd::lanes()));
      run = 256;
      span = std::gcd(group_length, run);
    }
  }

  /// The samples, to bytes.
  bool rounds;
  Kind kind = Direct;
  /// In rows, and then in elements of the depth.
  int64_t band = 32;
  int64_t run = 512;
  int64_t span = 0;
};

/// A plain read, whose first two dimensions are the rows and their blocks.
struct Plane {
  Plane(const graph::Port& port, Signature& signature) : use(signature.add(port.accesses.front())) {
    const graph::Access& read = port.accesses.front();
    type = read.view.dtype;
    offset = read.view.offset * size_of(type) - read.range.begin;
    row_pitch = read.view.strides[0] * size_of(type);
    block_pitch = read.view.strides[1] * size_of(type);
  }

  simd::CodePlane from(const Launch& launch, int64_t row, int64_t block) const {
    return {launch.at<uint8_t>(use) + offset + row * row_pitch + block * block_pitch, row_pitch, block_pitch};
  }

  size_t use;
  DType type;
  int64_t offset;
  int64_t row_pitch;
  int64_t block_pitch;
};

/// Whether the inner loop can read the scales itself, while it waits for the codes.
bool are_stored(const graph::Port& affine) {
  const graph::Access* const read = plain_read(affine);
  return read != nullptr && affine.yields.size() == 1 && affine.shape.size() == 2 &&
         (read->view.dtype == DType::F32 || read->view.dtype == DType::F16);
}

class PackedProductKernel final : public Sweep {
 public:
  PackedProductKernel(const PackedProduct& format, const PackedProduct::Ports& ports, Lowering to)
      : samples_{0, ports.input.axis_size(0)},
        depth_{0, ports.input.axis_size(1)},
        rows_{0, ports.store.axis_size(1)},
        groups_{0, ports.affine.axis_size(1)},
        method_(format, samples_.end, rows_.end, depth_.end, depth_.end / groups_.end),
        order_(format, ports.low.axis_size(2), method_.span),
        is_listed_(format.levels == PackedProduct::Listed),
        task_samples_(even_length(samples_.end, kMostSamplesInATask, 4)),
        low_(ports.low, to.signature),
        high_(ports.high, to.signature),
        input_(ports.input, {.yields = {{DType::F32, {depth_.end, 1}}}, .usual = {1, depth_.end}},
               to.signature),
        levels_(ports.levels, {.yields = {{DType::F32, {1}}}, .usual = {kLevels.end}}, to.signature),
        affine_(ports.affine,
                {.yields = std::vector<Exchange>(ports.affine.yields.size(), {DType::F32, {1, method_.band}}),
                 // Lanes must not run along a block's few groups, whose results lie far apart.
                 .usual = {method_.band, ports.affine.axis_ranks[1] > 1 ? 1 : groups_.end}},
                to.signature),
        store_(ports.store,
               {.given = {{DType::F32, {method_.band, 1}}}, .usual = {task_samples_, method_.band}},
               to.signature),
        elements_(to.signature.add_scratch(samples_.end * depth_.end * (method_.rounds ? 1 : 4))),
        spans_(to.signature.add_scratch(samples_.end * depth_.end / method_.span *
                                        int64_t{sizeof(simd::SampleSpan)})) {
    if (method_.kind == Method::Direct && are_stored(ports.affine))
      stored_scales_.emplace(ports.affine, to.signature);
    const int half = 1 << (code_bits(format) - 1);
    const bool is_signed = format.levels == PackedProduct::Signed;
    centre_ = static_cast<uint8_t>(method_.rounds || is_listed_ ? 0 : half);
    base_level_ = static_cast<float>(-format.zero_point - (is_signed ? half : 0));
    layout_ = {.low_bits = format.low_bits,
               .high_bits = format.high_bits,
               .has_adjacent_high_bits = format.high_run == 1,
               .flipped_bits = is_signed ? UINT32_MAX / ((1U << format.low_bits) - 1) * half : 0,
               .sources = order_.sources};
    for (int64_t k = 0; k < depth_.end; k += method_.span)
      span_groups_.push_back(static_cast<int32_t>(k * groups_.end / depth_.end));
  }

  bool likes_company() const override { return samples_.end <= kMostSamplesInCompany; }
  int64_t tasks() const override { return bands() * ceil_div(samples_.end, task_samples_); }
  int64_t cycles() const override { return rows_.end * depth_.end * samples_.end / kMultiplyAddsInACycle; }

  void begin(const Launch& launch) const override {
    launch.workers.share(samples_.end, 2 * samples_.end * depth_.end, [&](Share& share) {
      PortRunner input(input_, launch, share.scratch());
      const std::span natural = share.scratch().take<float>(depth_.end);
      const std::span ordered = share.scratch().take<float>(method_.run);
      while (const auto sample = share.next()) {
        input({Range::only(*sample), depth_}, natural.data());
        for (int64_t k = 0; k < depth_.end; k += method_.run)
          prepare(launch, *sample, depth_.from(k, method_.run), natural, ordered);
      }
    });
  }

  void work(const Launch& launch, Stint& stint) const override {
    Worker worker(*this, launch, stint.scratch());
    while (const auto task = stint.next())
      worker.multiply(samples_.piece(*task / bands(), task_samples_),
                      rows_.piece(*task % bands(), method_.band));
  }

 private:
  static constexpr Range kLevels{0, 16};

  int64_t bands() const { return ceil_div(rows_.end, method_.band); }
  /// Prepared samples lie as (run, sample, element of the run).
  int64_t place_of(int64_t sample, Range run) const { return run.begin * samples_.end + sample * run.size(); }

  void prepare(const Launch& launch, int64_t sample, Range run, std::span<const float> natural,
               std::span<float> spare) const {
    const int64_t place = place_of(sample, run);
    const std::span ordered(method_.rounds ? spare.data() : launch.at<float>(elements_) + place, run.size());
    auto next = ordered.begin();
    for (int64_t block = run.begin; block < run.end; block += std::ssize(order_.elements)) {
      for (const int32_t element : order_.elements) *next++ = natural[block + element];
    }
    if (method_.rounds) {
      simd::round_to_bytes(ordered, method_.span, launch.at<int8_t>(elements_) + place,
                           launch.at<simd::SampleSpan>(spans_) + place / method_.span);
    } else if (method_.kind == Method::Direct) {
      for (int64_t k = 0; k < run.size(); k += method_.span)
        launch.at<simd::SampleSpan>(spans_)[(place + k) / method_.span] = {
            1, std::reduce(&ordered[k], &ordered[k] + method_.span)};
    }
  }

  class Worker {
   public:
    Worker(const PackedProductKernel& kernel, const Launch& launch, Scratch& scratch)
        : kernel_(kernel),
          method_(kernel.method_),
          launch_(launch),
          affine_(kernel.affine_, launch, scratch),
          store_(kernel.store_, launch, scratch),
          scales_(scratch.take<float>(method_.band * kernel.groups_.end)),
          offsets_(scratch.take<float>(std::ssize(scales_))),
          sums_(scratch.take<float>(kernel.task_samples_ * method_.band)),
          band_{.width = method_.band,
                .scales = scales_.data(),
                .offsets = offsets_.data(),
                .span_quads = static_cast<int>(method_.span / 4),
                .base_level = kernel.base_level_,
                .centre = kernel.centre_} {
      // There may be no offsets, and the spare rows of the last band are multiplied too.
      std::ranges::fill(scales_, 0);
      std::ranges::fill(offsets_, 0);
      if (kernel.is_listed_) {
        float* const levels = scratch.take<float>(kLevels.end).data();
        PortRunner(kernel.levels_, launch, scratch)({kLevels}, levels);
        band_.levels = levels;
      }
      if (method_.kind != Method::Direct) quads_ = scratch.take<simd::Quad>(method_.band * method_.run / 4);
      if (method_.kind == Method::Panels) {
        panels_ = scratch.take<float>(method_.band * method_.run);
        offsets_of_samples_ = scratch.take<int64_t>(kernel.task_samples_);
        steps_ = scratch.take<int64_t>(method_.run);
        std::iota(steps_.begin(), steps_.end(), 0);
      }
    }

    void multiply(Range samples, Range rows) {
      std::ranges::fill(sums_, 0);
      if (!kernel_.stored_scales_) affine_({rows, kernel_.groups_}, scales_.data(), offsets_.data());
      for (int64_t k = 0; k < kernel_.depth_.end; k += method_.run)
        add_run(samples, rows, kernel_.depth_.from(k, method_.run));
      store_({samples, rows}, sums_.data());
    }

   private:
    simd::Codes codes_of(Range rows, Range run) const {
      const int64_t block_length = std::ssize(kernel_.order_.elements);
      const int64_t block = run.begin / block_length;
      const simd::CodePlane low = kernel_.low_.from(launch_, rows.begin, block);
      // The next band is fetched in order, a share for each run.
      const intptr_t ahead = reinterpret_cast<intptr_t>(low.first) + band_.width * low.row_pitch +
                             (band_.width - 1) * block * low.block_pitch;
      return {kernel_.layout_,           low,  kernel_.high_.from(launch_, rows.begin, block), rows.size(),
              run.size() / block_length, ahead};
    }

    simd::Samples samples_from(int64_t first, Range run) const {
      const int64_t place = kernel_.place_of(first, run);
      return {launch_.at(kernel_.elements_) + place * (method_.rounds ? 1 : 4), method_.rounds,
              launch_.at<simd::SampleSpan>(kernel_.spans_) + place / method_.span};
    }

    void add_run(Range samples, Range rows, Range run) {
      const simd::Codes codes = codes_of(rows, run);
      band_.span_groups =
          std::span(kernel_.span_groups_).subspan(run.begin / method_.span, run.size() / method_.span);
      if (method_.kind == Method::Direct) return multiply_directly(codes, samples.size(), rows.begin);
      simd::unpack_quads(codes, band_.width, quads_.data());
      const simd::Samples prepared = samples_from(samples.begin, run);
      if (method_.kind == Method::Panels)
        return add_by_panels(prepared.elements, samples.size(), rows.size(), run.size());
      simd::multiply_quads(quads_.data(), band_, prepared, samples.size(), sums_.data());
    }

    void multiply_directly(const simd::Codes& codes, int64_t samples, int64_t first_row) {
      const std::optional<Plane>& plane = kernel_.stored_scales_;
      const auto stored =
          plane ? simd::StoredScales{plane->from(launch_, first_row, 0), plane->type} : simd::StoredScales{};
      for (int64_t sample = 0; sample < samples; ++sample) {
        simd::multiply_codes(codes, band_, plane ? &stored : nullptr, samples_from(sample, kernel_.depth_),
                             &sums_[sample * band_.width]);
      }
    }

    void add_by_panels(const void* floats, int64_t samples, int64_t rows, int64_t depth) {
      constexpr int64_t kStrip = 48;
      const simd::Multiplier multiplier = simd::multiplier(DType::F32);
      const int64_t width = multiplier.panel_width;
      simd::expand_quads(quads_.data(), band_, panels_.data(), width);
      for (int64_t sample = 0; sample < samples; ++sample) offsets_of_samples_[sample] = sample * depth;
      for (int64_t first = 0; first < samples; first += kStrip) {
        simd::Fetcher fetcher;
        fetcher.add(reinterpret_cast<intptr_t>(floats) + 4 * (first + kStrip) * depth, 4 * kStrip * depth);
        multiplier.multiply({{floats, &offsets_of_samples_[first], steps_.data()},
                             {panels_.data(), depth * width, width},
                             &sums_[first * band_.width],
                             band_.width,
                             std::min(kStrip, samples - first),
                             rows,
                             depth,
                             true},
                            fetcher);
      }
    }

    const PackedProductKernel& kernel_;
    const Method& method_;
    const Launch& launch_;
    PortRunner affine_;
    PortRunner store_;
    std::span<float> scales_;
    std::span<float> offsets_;
    std::span<float> sums_;
    simd::Band band_;
    std::span<simd::Quad> quads_;
    std::span<float> panels_;
    std::span<int64_t> offsets_of_samples_;
    std::span<int64_t> steps_;
  };

  Range samples_;
  Range depth_;
  Range rows_;
  Range groups_;
  Method method_;
  CodeOrder order_;
  bool is_listed_;
  int64_t task_samples_;
  Plane low_;
  Plane high_;
  std::optional<Plane> stored_scales_;
  PortCode input_;
  PortCode levels_;
  PortCode affine_;
  PortCode store_;
  /// The uses that hold the prepared samples, and the figures of their spans.
  size_t elements_;
  size_t spans_;
  float base_level_ = 0;
  uint8_t centre_ = 0;
  simd::CodeLayout layout_{};
  std::vector<int32_t> span_groups_;
};

}  // namespace

std::unique_ptr<Kernel> lower(const PackedProduct& product, const PackedProduct::Ports& ports, Lowering to) {
  return std::make_unique<PackedProductKernel>(product, ports, to);
}

}  // namespace pumice::cpu
