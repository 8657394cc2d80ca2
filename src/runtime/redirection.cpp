// How nodes read lodgers, and take their length as an argument.

#include "graph/expression.h"
#include "graph/padding.h"
#include "runtime/growth.h"
#include "runtime/lodging.h"

namespace pumice::runtime {
namespace {

using graph::Access;
using graph::Port;
using graph::View;

bool lodges(const Access& access) { return access.view.storage && Buffer::of(access.view.storage).lodging; }

/// The kernels of the other families rely on how their views lie.
bool takes_any_view(const graph::Node& node) {
  using namespace graph;
  return node.is<Map>() || node.is<Reduce>() || node.is<Scan>() || node.is<Search>() || node.is<Sort>() ||
         node.is<Fourier>() || node.is<Matmul>() || node.is<Attention>() || node.is<SplitAttention>();
}

/// A reserve for `view`, if its dimension `dim` were `capacity` long. Null if that would waste too much.
graph::StorageRef reserve_for(Ledger& ledger, const View& view, int dim, int64_t capacity) {
  const int64_t needed = view.numel() * size_of(view.dtype);
  const int64_t bytes = needed / view.shape[dim] * capacity;
  return bytes - needed <= std::max(Lodging::kMostSpareBytes, needed / 4) ? ledger.reserve(bytes, needed)
                                                                          : nullptr;
}

/// What changes nothing in a reduction of integers, whose result no order changes.
std::optional<Scalar> blank_for(graph::Reducer reducer, DType type) {
  const int64_t highest = type == DType::I64 ? INT64_MAX : INT32_MAX;
  if (is_float(type)) return std::nullopt;
  if (reducer == graph::Reducer::Sum) return 0;
  if (reducer == graph::Reducer::Max) return -highest - 1;
  return reducer == graph::Reducer::Min ? std::optional<Scalar>(highest) : std::nullopt;
}

}  // namespace

bool Growth::Span::has_room_for(const Access& access) const {
  return !access.view.storage || access.view.strides[dim] == 0 || std::ranges::count(roomy, &access) > 0;
}

Growth::Outcome Growth::redirect(graph::Node& node, std::span<const graph::Node> copies) {
  for (const graph::Node& copy : copies)
    copy.for_each_access([&](const Access& access) { bring_home(access.view.storage, access.writes); });
  bool reads_a_lodger = false;
  node.for_each_access([&](const Access& access) {
    if (access.writes) bring_home(access.view.storage, /*writes=*/true);
    reads_a_lodger |= lodges(access);
  });
  if (!reads_a_lodger)
    return counts_to_latest_length(node) ? pad_map(node.store(), {0, latest_capacity_, {}}) : Outcome::Needed;
  if (!takes_any_view(node)) {
    node.for_each_access([&](const Access& access) { bring_home(access.view.storage, /*writes=*/false); });
    return Outcome::Needed;
  }

  std::vector<std::optional<Span>> spans;
  for (Port& port : node.ports) spans.push_back(point_at_reserves(port));
  if (node.is<graph::SplitAttention>()) pad_attention(node, spans);
  const std::optional<Span>& first = spans.front();
  if (first && node.is<graph::Reduce>()) pad_reduce(node, *first);
  return first && node.is<graph::Map>() ? pad_map(node.store(), *first) : Outcome::Needed;
}

/// That is how masks begin. If it is chance, it costs a plan.
bool Growth::counts_to_latest_length(const graph::Node& node) const {
  const Port& port = node.store();
  return port.shape.size() == 1 && port.shape[0] == latest_length_ && node.is<graph::Map>() &&
         port.accesses.size() == 2 && !port.accesses.front().view.storage;
}

std::optional<Growth::Span> Growth::point_at_reserves(Port& port) {
  for (size_t number = 0; number < port.accesses.size(); ++number) {
    const Access& access = port.accesses[number];
    if (!lodges(access) || access.roams) continue;
    graph::refine(port, number, Buffer::of(access.view.storage).lodging->own_view(access.view.storage));
  }
  std::optional<Span> span;
  for (Access& access : port.accesses) {
    if (!lodges(access)) continue;
    const std::shared_ptr<const Lodging> lodging = Buffer::of(access.view.storage).lodging;
    std::optional<View> found = !access.roams ? lodging->locate(access.view) : std::nullopt;
    if (!found) {
      if (access.roams) point_at_flat_copy(access, *lodging);
      bring_home(access.view.storage, /*writes=*/false);
      continue;
    }
    access.view = std::move(*found);
    access.range = access.view.span();

    const View& place = lodging->place;
    for (int dim = 0; place.offset == 0 && dim < port.shape.size(); ++dim) {
      if (port.shape[dim] != place.shape[lodging->dim] ||
          access.view.strides[dim] != place.strides[lodging->dim])
        continue;
      if (!span) span = {dim, lodging->capacity, {}};
      if (span->dim != dim) continue;
      span->capacity = std::min(span->capacity, lodging->capacity);
      span->roomy.push_back(&access);
    }
  }
  return span;
}

/// Indices count by a tensor's own strides, so they need it in its own order. But unlike its own storage,
/// this copy has one size at every length.
void Growth::point_at_flat_copy(Access& read, const Lodging& lodging) {
  const View& place = lodging.place;
  const bool is_all_indexed = std::ranges::count(read.view.strides, 0) == read.view.rank();
  if (!is_all_indexed || lodging.is_home || place.offset != 0) return;
  graph::StorageRef flat = reserve_for(ledger_, place, lodging.dim, lodging.capacity);
  if (!flat) return;
  graph::Expression element(place.shape);
  const View own = lodging.own_view(flat);
  graph::Value shift = 0;
  for (int dim = 0; dim < own.rank(); ++dim)
    shift = shift + element.coordinate(dim) * element.stride(own, dim);
  element.write(View::contiguous(flat, place.dtype, {}), element.read(place), {.shift = shift});
  Port port = element.finish();
  graph::pad(port, lodging.dim, lodging.capacity);
  backlog_.add(graph::make_node("copy", graph::Map{}, std::move(port)));
  read.range = {0, flat->bytes};
  read.view.storage = std::move(flat);
}

/// It runs along the whole of the reserves, and its result lodges in another. Nothing reads the surplus.
Growth::Outcome Growth::pad_map(Port& port, const Span& span) {
  const auto is_result = [](const Access& access) { return access.writes && !access.roams; };
  const auto can_go_on = [&](const Access& access) {
    return is_result(access) ? Lodging::can_take(access.view) : span.has_room_for(access);
  };
  if (!std::ranges::all_of(port.accesses, can_go_on) || std::ranges::count_if(port.accesses, is_result) > 1)
    return Outcome::Needed;

  if (const auto result = std::ranges::find_if(port.accesses, is_result); result != port.accesses.end()) {
    const View own = result->view;
    if (port.code.size() == 2 && port.code.front().op == graph::Op::Read) {
      Lodging{port.accesses.front().view, span.dim, span.capacity}.take(own);
      return Outcome::Needless;
    }
    const auto shares_it = [&](const Access& other) { return other.view.storage == own.storage; };
    graph::StorageRef reserve = reserve_for(ledger_, own, span.dim, span.capacity);
    if (!reserve || std::ranges::count_if(port.accesses, shares_it) > 1) return Outcome::Needed;
    Dims shape = port.shape;
    shape[span.dim] = span.capacity;
    const Dims order = own.memory_order();
    result->view = View::contiguous(std::move(reserve), own.dtype, shape.pick(order))
                       .permute(inverse_permutation(order))
                       .slice(span.dim, 0, port.shape[span.dim]);
    Lodging{result->view, span.dim, span.capacity}.take(own);
  }
  graph::pad(port, span.dim, span.capacity);
  return Outcome::Needed;
}

void Growth::pad_reduce(graph::Node& node, const Span& span) {
  Port& load = node.ports.front();
  const auto has_room = [&](const Access& access) { return !access.writes && span.has_room_for(access); };
  if (node.ports_of<graph::Reduce>().revisit != nullptr || span.dim < load.first_dim(1) ||
      load.yields.size() != 1 || !std::ranges::all_of(load.accesses, has_room))
    return;
  const graph::Reducer reducer = std::get<graph::Reduce>(node.family).reducers.front();
  if (const std::optional<Scalar> blank = blank_for(reducer, load.code[load.yields.front()].type))
    graph::pad(load, span.dim, span.capacity, *blank);
}

/// Its kernels stop at the last key by themselves.
void Growth::pad_attention(graph::Node& node, std::span<const std::optional<Span>> spans) {
  const graph::SplitAttention::Ports named = node.ports_of<graph::SplitAttention>();
  std::vector<std::pair<Port*, int>> along_keys;
  int64_t capacity = INT64_MAX;
  for (const auto& [which, axis] : {std::pair(&named.key, 1), {&named.value, 1}, {&named.weight, 2}}) {
    const auto number = static_cast<size_t>(which - node.ports.data());
    Port& port = node.ports[number];
    const Span span = spans[number].value_or(Span{port.first_dim(axis), INT64_MAX, {}});
    const auto has_room = [&](const Access& access) { return span.has_room_for(access); };
    if (port.axis_ranks[axis] != 1 || span.dim != port.first_dim(axis) ||
        !std::ranges::all_of(port.accesses, has_room))
      return;
    capacity = std::min(capacity, span.capacity);
    along_keys.emplace_back(&port, span.dim);
  }
  if (capacity == INT64_MAX) return;
  for (const auto& [port, dim] : along_keys) graph::lengthen(*port, dim, capacity);
}

}  // namespace pumice::runtime
