// A bin's weights are the product of one table for each axis. Regions are pooled with the channel innermost,
// so that each tap reads a run of memory.

#include "ops/detection/roi_align.h"

#include <bit>
#include <map>

#include "base/check.h"
#include "ops/elementwise/formulas.h"
#include "ops/indexing/slices.h"
#include "ops/reductions/reduction.h"
#include "ops/resampling/pixel_sums.h"

namespace pumice::ops {
namespace {

constexpr std::string_view kRoiAlign = "roi_align";
constexpr int64_t kMostSamples = 1 << 20;
/// The backward pass sorts the places of no more terms than this at once.
constexpr int64_t kMostTerms = 1 << 25;

/// Regions that are pooled together, and so all have as many taps as the largest.
struct RegionGroup {
  /// Their numbers. With no storage, they are neighbours.
  View members;
  /// The most that a bin has, down and across.
  Dims samples;
};

/// As (member, bin, tap). Where the largest is taken, a spare tap has a negative weight.
struct BinTaps {
  View pixels;
  View weights;
};

class RegionPooler {
 public:
  RegionPooler(LiveStream& stream, const RoiAlign& regions, const View& images, const View& pooled)
      : stream_(stream),
        regions_(regions),
        images_(images.shape),
        pooled_(pooled.shape),
        type_(std::max(arithmetic_type(images.dtype), arithmetic_type(regions.boxes.dtype))) {
    if (images.rank() != 4 || pooled.rank() != 4 || pooled_[1] != images_[1] || !is_float(images.dtype)) {
      fail("{}: images of {} with shape {} cannot be pooled to {}", kRoiAlign, name_of(images.dtype),
           to_string(images_), to_string(pooled_));
    }
    require_shape(kRoiAlign, "the boxes", regions.boxes, {pooled_[0], 4});
    require_shape(kRoiAlign, "the image numbers", regions.owners, {pooled_[0]});
    require(images.numel() > 0 || pooled.numel() == 0, "{}: empty images have nothing to pool", kRoiAlign);
    require(regions.samples <= kMostSamples, "{}: a bin cannot have {} samples", kRoiAlign, regions.samples);
  }

  /// Those whose samples have the same power of two go together.
  std::vector<RegionGroup> groups() const {
    const int64_t count = pooled_[0];
    if (pooled_.product() == 0) return {};
    if (regions_.samples > 0) return {{View::positions({count}), Dims::filled(2, regions_.samples)}};
    const View samples = empty(stream_, DType::I32, {2, count});
    for_each(stream_, kRoiAlign, View::positions({count}), [&](Expression& at) {
      const Value region = at.coordinate(0);
      for (int axis = 0; axis < 2; ++axis)
        at.write(samples.select(0, axis), min(span(at, region, axis).samples, kMostSamples + 1));
    });
    const std::vector<int32_t> counts = downloaded<int32_t>(stream_, samples);
    require(std::ranges::max(counts) <= kMostSamples, "{}: a region's bins are over {} pixels wide",
            kRoiAlign, kMostSamples);
    std::map<int, std::vector<int32_t>> octaves;
    for (int32_t region = 0; region < count; ++region)
      octaves[std::bit_width<uint32_t>(std::max({counts[region], counts[count + region], 1}) - 1)].push_back(
          region);
    std::vector<RegionGroup> groups;
    for (const auto& [octave, members] : octaves) {
      Dims most{1, 1};
      for (const int32_t region : members) {
        for (int axis = 0; axis < 2; ++axis)
          most[axis] = std::max<int64_t>(most[axis], counts[axis * count + region]);
      }
      groups.push_back({uploaded(stream_, DType::I32, {std::ssize(members)}, members), most});
    }
    return groups;
  }

  /// The pixels of axis 0 count rows through all the images.
  BinTaps taps(const RegionGroup& group, int axis) const {
    const int64_t size = images_[2 + axis];
    // Samples at most a pixel apart share one run of pixels, which the image bounds.
    const bool is_run = regions_.samples <= 0 && !regions_.takes_largest;
    const int64_t count = is_run ? std::min(group.samples[axis] + 1, size) : 2 * group.samples[axis];
    // These have a last dimension for the samples that share a tap.
    const Dims shape{group.members.shape[0], pooled_[2 + axis], count, 1};
    const View pixels = empty(stream_, graph::index_type(images_.product()), shape);
    const View weights = empty(stream_, type_, shape);
    const auto region = [&](Expression& at) { return at.read(padded_to_rank(group.members, 4)); };
    const auto pixel_of = [&](Expression& at, const Span& along) {
      const Value tap = at.coordinate(2);
      const Value first = floor(held(at, place(at, along, is_run ? 0 : tap / 2), axis));
      return first + (is_run ? tap : tap % 2);
    };
    const auto weight = [&](Expression& at) {
      const Span along = span(at, region(at), axis);
      const Value sample = is_run ? at.coordinate(3) : at.coordinate(2) / 2;
      const Value loose = place(at, along, sample);
      const Value pixel = pixel_of(at, along);
      const Value share = max(1 - abs(held(at, loose, axis) - pixel), 0);
      const Value is_past_start = loose >= -1;
      const Value counted = where(is_past_start & (loose <= at.argument(size, type_)), share, 0);
      const Value exists = sample < along.samples;
      return regions_.takes_largest ? where(exists, counted, -1) : where(exists, counted / along.samples, 0);
    };
    const auto store = [&](Expression& at, Value total) {
      const Value number = region(at);
      const Value pixel = pixel_of(at, span(at, number, axis)).to(pixels.dtype);
      const Value inside = min(pixel, at.extent(size - 1));
      at.write(pixels, axis == 0 ? owner(at, number) * at.extent(size) + inside : inside);
      at.write(weights, total);
    };
    if (is_run) {
      reduce(stream_, {kRoiAlign,
                       weights.select(3, 0).repeat(3, group.samples[axis]),
                       {3},
                       {Reducer::Sum},
                       [&](Expression& at) { at.yield(weight(at)); },
                       [&](Expression& at) { store(at, at.given(0, type_)); }});
    } else {
      for_each(stream_, kRoiAlign, weights, [&](Expression& at) { store(at, weight(at)); });
    }
    return {pixels.select(3, 0), weights.select(3, 0)};
  }

  DType type() const { return type_; }

 private:
  /// A region along one axis, in pixels.
  struct Span {
    Value start;
    Value bin_size;
    Value samples;
  };

  static Value read_row(Expression& at, const View& vector, Value row) {
    return at.read(vector.select(0, 0), {.shift = row * at.stride(vector, 0), .bounds = vector.span()});
  }

  Span span(Expression& at, Value region, int axis) const {
    const auto edge = [&](int side) {
      const Value given = read_row(at, regions_.boxes.select(1, side), region);
      return given * at.argument(regions_.scale, type_) - (regions_.is_aligned ? 0.5 : 0);
    };
    const Value start = edge(1 - axis);
    const Value length = edge(3 - axis) - start;
    const Value bins = at.argument(pooled_[2 + axis], type_);
    const Value bin_size = (regions_.is_aligned ? length : max(length, 1)) / bins;
    if (regions_.samples > 0) return {start, bin_size, at.argument(regions_.samples, type_)};
    const Value whole = -floor(-bin_size);
    return {start, bin_size, where(bin_size > 0, whole, 0)};
  }

  static Value place(Expression& at, const Span& along, Value sample) {
    const Value bin_start = along.start + at.coordinate(1) * along.bin_size;
    return bin_start + (at.constant(0.5, along.start.type()) + sample) * along.bin_size / along.samples;
  }

  /// In the image, even if it was NaN.
  Value held(Expression& at, Value place, int axis) const {
    const Value below_end = min(place, at.argument(images_[2 + axis] - 1, type_));
    return where(place > 0, below_end, 0);
  }

  Value owner(Expression& at, Value region) const {
    const Value given = read_row(at, regions_.owners, region).to(DType::I64);
    const Value exists = within(given, at.argument(images_[0], DType::I64));
    at.fault_if(!exists, "roi_align: a region names no image");
    return where(exists, given, 0).to(graph::index_type(images_.product()));
  }

  LiveStream& stream_;
  const RoiAlign& regions_;
  Dims images_;
  Dims pooled_;
  DType type_;
};

/// The terms of some regions, as (member, bin down, bin across, tap down, tap across, channel).
struct RegionTerms {
  View members;
  BinTaps down;
  BinTaps across;

  Dims shape(int64_t channels) const {
    return {members.shape[0],     down.pixels.shape[1],   across.pixels.shape[1],
            down.pixels.shape[2], across.pixels.shape[2], channels};
  }
  RegionTerms part(int64_t first, int64_t count) const {
    const auto some = [&](const BinTaps& taps) {
      return BinTaps{taps.pixels.slice(0, first, count), taps.weights.slice(0, first, count)};
    };
    return {members.slice(0, first, count), some(down), some(across)};
  }
  std::pair<Value, Value> read(Expression& at, View BinTaps::* table) const {
    const Value first = at.read((down.*table).repeat(2, 1).repeat(4, 1).repeat(5, 1));
    return {first, at.read((across.*table).repeat(1, 1).repeat(3, 1).repeat(5, 1))};
  }
  Value pixel(Expression& at, int64_t width) const {
    const auto [row, column] = read(at, &BinTaps::pixels);
    return row * at.extent(width) + column;
  }
  /// Where the current term's bin is in `pooled`.
  std::pair<View, graph::Reach> bin_in(Expression& at, const View& pooled) const {
    const View bins = channels_last(pooled).repeat(3, 1).repeat(3, 1);
    if (!members.storage) return {bins.slice(0, members.offset, members.shape[0]), {}};
    const Value region = at.read(padded_to_rank(members, 6));
    return {bins.slice(0, 0, 1), {.shift = region * at.stride(pooled, 0), .bounds = pooled.span()}};
  }
};

}  // namespace

void roi_align(LiveStream& stream, const RoiAlign& regions, const View& out, const View& images) {
  const RegionPooler pooler(stream, regions, images, out);
  if (out.numel() == 0) return;
  const int64_t channels = images.shape[1];
  View pixels = channels_last(images);
  if (!pixels.same_elements(
          {pixels.storage, pixels.dtype, pixels.offset, pixels.shape, contiguous_strides(pixels.shape)})) {
    pixels = empty(stream, images.dtype, pixels.shape);
    copy(stream, pixels, channels_last(images));
  }
  for (const RegionGroup& group : pooler.groups()) {
    const RegionTerms terms{group.members, pooler.taps(group, 0), pooler.taps(group, 1)};
    const auto load = [&](Expression& at) {
      const Value position = terms.pixel(at, images.shape[3]);
      const Value pixel = at.read(pixels.select(0, 0).select(0, 0).select(0, 0),
                                  {.shift = position * at.extent(channels), .bounds = pixels.span()});
      const auto [down, across] = terms.read(at, &BinTaps::weights);
      const Value weight = down * across;
      // A spare tap adds nothing, even if it reads an infinity.
      const Value is_spare = weight == 0;
      const Value term = where(is_spare, 0, weight * pixel);
      at.yield(regions.takes_largest ? where(min(down, across) < 0, -INFINITY, term) : term);
    };
    const auto store = [&](Expression& at) {
      const Value total = at.given(0, pooler.type());
      const auto [bin, reach] = terms.bin_in(at, out);
      at.write(bin, regions.takes_largest ? where(total == -INFINITY, 0, total) : total, reach);
    };
    reduce(stream, {kRoiAlign,
                    View::positions(terms.shape(channels)),
                    {3, 4},
                    {regions.takes_largest ? Reducer::Max : Reducer::Sum},
                    load,
                    store});
  }
}

void roi_align_backward(LiveStream& stream, const RoiAlign& regions, const View& images_gradient,
                        const View& output_gradient) {
  require<Unsupported>(!regions.takes_largest, "the largest of a bin has no gradient");
  const RegionPooler pooler(stream, regions, images_gradient, output_gradient);
  const int64_t channels = images_gradient.shape[1];
  const PixelSums sums(stream, "roi_align_backward", images_gradient);
  for (const RegionGroup& group : pooler.groups()) {
    const RegionTerms all{group.members, pooler.taps(group, 0), pooler.taps(group, 1)};
    const int64_t count = group.members.shape[0];
    const int64_t at_once = std::max<int64_t>(kMostTerms / all.shape(channels).from(1).product(), 1);
    for (int64_t first = 0; first < count; first += at_once) {
      const RegionTerms terms = all.part(first, std::min(at_once, count - first));
      const auto weight = [&](Expression& at) {
        const auto [down, across] = terms.read(at, &BinTaps::weights);
        return down * across;
      };
      const auto pixel = [&](Expression& at) {
        const Value is_spare = weight(at) == 0;
        return where(is_spare, -1, terms.pixel(at, images_gradient.shape[3]));
      };
      sums.add(terms.shape(channels), pixel, [&](Expression& at) {
        const auto [bin, reach] = terms.bin_in(at, output_gradient);
        const Value gradient = at.read(bin, reach);
        return gradient * weight(at);
      });
    }
  }
  sums.finish();
}

}  // namespace pumice::ops
