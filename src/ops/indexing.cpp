#include "ops/indexing.h"

#include "base/check.h"
#include "ops/scan.h"
#include "ops/windows.h"

namespace pumice::ops {

void gather(Stream& stream, std::string_view name, const View& out, const View& source,
            std::span<const Subscript> subscripts) {
  map(stream, name, out, [&](Expression& at) {
    graph::Reach reach;
    for (const Subscript& subscript : subscripts) {
      require(!is_float(subscript.indices.dtype), "{}: expected indices to be integers, but got {}", name,
              name_of(subscript.indices.dtype));
      Value index = at.read(subscript.indices).to(DType::I64);
      if (subscript.counts_from_the_end)
        index = where(index < 0, index + at.argument(subscript.size, DType::I64), index);
      reach.guard = also(reach.guard, at.check_index(index, subscript.size, name));
      reach.shift =
          reach.shift.value_or(0) + index.to(DType::I32) * at.argument(subscript.stride, DType::I32);
    }
    return at.read(source, reach);
  });
}

void sum_by_index(Stream& stream, std::string_view name, const View& table, const View& rows,
                  const View& indices, int64_t skipped) {
  require(!is_float(indices.dtype), "{}: expected indices to be integers, but got {}", name,
          name_of(indices.dtype));
  require_shape(name, "the rows", rows, indices.shape + Dims{table.shape[1]});
  const DType type = arithmetic_type(table.dtype);
  const View sums = table.dtype == type ? table : empty(stream, type, table.shape);

  Expression key(indices.shape);
  key.yield(key.read(indices).to(DType::I32));
  Expression update(rows.shape, {indices.rank(), 1});
  const Value index = update.read(indices.repeat(indices.rank(), 1)).to(DType::I64);
  const Value wanted = index != update.argument(skipped, DType::I64);
  const Value counts = wanted & update.check_index(where(wanted, index, 0), table.shape[0], name);
  const graph::Reach row{counts, index.to(DType::I32) * update.argument(sums.strides[0], DType::I32)};
  const Value sum = update.read(sums.select(0, 0), row);
  update.write(sums.select(0, 0), sum + update.read(rows), row);

  fill(stream, sums, 0);
  stream.enqueue(make_node(name, graph::Scatter{}, key.finish(), update.finish()));
  if (table.dtype != type) copy(stream, table, sums);
}

Selection::Selection(Stream& stream, View mask)
    : stream_(stream), mask_(std::move(mask)), ranks_(empty(stream, DType::I32, mask_.shape)) {
  const Dims flat{mask_.numel()};
  if (flat[0] == 0) return;
  const View flags = empty(stream, DType::Bool, mask_.shape);
  copy(stream, flags, mask_);
  scan(stream, "select", Reducer::Sum, View::contiguous(ranks_.storage, DType::I32, flat),
       View::contiguous(flags.storage, DType::Bool, flat), 0);
  int32_t total = 0;
  stream.download(ranks_.storage, (flat[0] - 1) * size_of(DType::I32),
                  std::as_writable_bytes(std::span(&total, 1)));
  count_ = total;
}

void Selection::take(const View& out, const View& source) const {
  require_shape("select", "the output", out, {count_});
  if (count_ == 0) return;
  for_each(stream_, "select", ranks_, [&](Expression& at) {
    const Value shift = (at.read(ranks_) - 1) * at.argument(out.strides[0], DType::I32);
    at.write(out.select(0, 0), at.read(source), {at.read(mask_) != 0, shift});
  });
}

}  // namespace pumice::ops
