#include "runtime/growth.h"

#include <bit>

#include "graph/correspondence.h"
#include "graph/expression.h"
#include "graph/padding.h"

namespace pumice::runtime {

using graph::Access;
using graph::Port;
using graph::View;

struct Lodging {
  /// The storage's elements, in their order. Its dimension `dim` could be `capacity` long.
  View place;
  int dim;
  int64_t capacity;
  /// How far the reserve is filled along that dimension. Null if nothing may be added to it.
  std::shared_ptr<int64_t> filled;
  /// Whether the storage's own memory holds them too.
  bool is_home = false;

  View own_view(const graph::StorageRef& storage) const {
    return View::contiguous(storage, place.dtype, place.shape);
  }
  std::optional<View> locate(const View& view) const {
    if (view.dtype != place.dtype || view.numel() == 0) return std::nullopt;
    return graph::corresponding(view, own_view(view.storage), place);
  }
};

struct Growth::Span {
  int dim;
  int64_t capacity;
  /// The accesses that could go that far.
  std::vector<const Access*> roomy;

  bool has_room_for(const Access& access) const {
    return !access.view.storage || access.view.strides[dim] == 0 || std::ranges::count(roomy, &access) > 0;
  }
};

namespace {

/// A concatenation that adds more than this is no step of a sequence.
constexpr int64_t kMostAdded = 8;

/// What is spare in a reserve is at most a quarter of it, or 2 MiB.
int64_t capacity_for(int64_t length, int64_t pitch_bytes) {
  constexpr int64_t kFirstCapacity = 256;
  const int64_t step = std::max({std::min(kFirstCapacity, (2 << 20) / pitch_bytes), length / 4, int64_t{1}});
  return round_up(length + 1, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(step))));
}

/// Whether `view` is all of a storage that has never been used.
bool is_new(const View& view) {
  const Buffer& buffer = Buffer::of(view.storage);
  return !buffer.ever_queued && !buffer.memory && view.span().size() == buffer.bytes && view.is_dense();
}

bool lodges(const Access& access) { return access.view.storage && Buffer::of(access.view.storage).lodging; }

/// `place` has the shape of `view`, which is new.
void lodge(const View& view, const View& place, int dim, int64_t capacity,
           std::shared_ptr<int64_t> filled = nullptr) {
  const Dims order = view.memory_order();
  Buffer& buffer = Buffer::of(view.storage);
  buffer.ever_queued = true;
  buffer.lodging = std::make_shared<Lodging>(Lodging{
      place.permute(order), static_cast<int>(inverse_permutation(order)[dim]), capacity, std::move(filled)});
}

/// `like`, as it would lie in a reserve. Each step along `dim` is aligned, so that all appends share a plan.
View in_reserve(const View& like, int dim) {
  View view{nullptr, like.dtype, 0, like.shape, like.strides};
  const Dims order = like.memory_order();
  int64_t stride = 1;
  for (int place = order.size(); place-- > 0;) {
    if (order[place] == dim) continue;
    view.strides[order[place]] = stride;
    stride *= like.shape[order[place]];
  }
  view.strides[dim] = round_up(stride, Access::kAlignment / size_of(like.dtype));
  return view;
}

graph::Node copy_of(const View& source, const View& destination) {
  const Dims& shape = destination.shape;
  const auto body = [&](graph::Expression& element) { element.write(destination, element.read(source)); };
  return graph::make_node("copy", graph::Map{},
                          graph::Expression::build(shape, destination.memory_order(), {shape.size()}, body));
}

/// The kernels of the other families rely on how their views lie.
bool takes_any_view(const graph::Node& node) {
  using namespace graph;
  return node.is<Map>() || node.is<Reduce>() || node.is<Scan>() || node.is<Search>() || node.is<Sort>() ||
         node.is<Matmul>() || node.is<Attention>() || node.is<SplitAttention>();
}

}  // namespace

graph::StorageRef Growth::allocate(int64_t bytes) {
  const int64_t most = std::min(ledger_.budget().device / 8, int64_t{1} << 30);
  return bytes <= most && ledger_.can_promise(bytes) ? ledger_.promise(bytes) : nullptr;
}

std::optional<View> Growth::extend(const View& result, const View& start, int dim) {
  const int64_t kept = start.shape[dim];
  const int64_t added = result.shape[dim] - kept;
  if (start.dtype != result.dtype || start.storage == result.storage || !is_new(result)) return std::nullopt;
  const Buffer& old = Buffer::of(start.storage);
  const bool is_a_step = added <= std::min(kept, kMostAdded);
  Buffer::of(result.storage).is_extension = is_a_step || old.lodging;

  View place = in_reserve(result, dim);
  const int64_t pitch = place.strides[dim];
  if (const Lodging* const from = old.lodging.get(); from != nullptr && from->filled) {
    place.storage = from->place.storage;
    place.offset = (*from->filled - kept) * pitch;
    const std::optional<View> found = from->locate(start);
    if (found && found->same_elements(place.slice(dim, 0, kept)) && pitch == from->place.strides[from->dim] &&
        place.span().end <= place.storage->bytes) {
      *from->filled += added;
      lodge(result, place, dim, (place.storage->bytes / size_of(place.dtype) - place.offset) / pitch,
            from->filled);
      return place.slice(dim, kept, added);
    }
  }

  // Only the second step in a row shows that a tensor is growing.
  if (!is_a_step || !old.is_extension) return std::nullopt;
  const int64_t capacity = capacity_for(kept + added, pitch * size_of(place.dtype));
  place.storage = allocate(capacity * pitch * size_of(place.dtype));
  place.offset = 0;
  if (!place.storage) return std::nullopt;
  graph::Node copy = copy_of(start, place.slice(dim, 0, kept));
  point_at_reserves(copy.store());
  backlog_.add(std::move(copy));
  lodge(result, place, dim, capacity, std::make_shared<int64_t>(kept + added));
  return place.slice(dim, kept, added);
}

void Growth::bring_home(const graph::StorageRef& storage, bool writes) {
  std::shared_ptr<Lodging>& lodging = Buffer::of(storage).lodging;
  if (!lodging) return;
  if (!lodging->is_home) backlog_.add(copy_of(lodging->place, lodging->own_view(storage)));
  lodging->is_home = true;
  if (writes) lodging.reset();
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
      bring_home(access.view.storage, /*writes=*/false);
      continue;
    }
    access.view = std::move(*found);
    access.range = access.view.span();

    // A window that slides along a reserve has ever less room ahead of it, but then its length stays the
    // same.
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

/// It runs along the whole of the reserves, and its results lodge in others. Nothing reads their surplus.
Growth::Outcome Growth::pad_map(Port& port, const Span& span) {
  const auto can_go_on = [&](const Access& access) {
    return access.writes && !access.roams ? is_new(access.view) : span.has_room_for(access);
  };
  if (!std::ranges::all_of(port.accesses, can_go_on)) return Outcome::Needed;
  if (port.code.size() == 2 && port.accesses.size() == 2 && !port.accesses[1].roams) {
    lodge(port.accesses[1].view, port.accesses[0].view, span.dim, span.capacity);
    return Outcome::Needless;
  }

  const auto is_result = [](const Access& access) { return access.writes && !access.roams; };
  if (std::ranges::count_if(port.accesses, is_result) > 1) return Outcome::Needed;
  if (const auto result = std::ranges::find_if(port.accesses, is_result); result != port.accesses.end()) {
    const auto is_read_back = [&](const Access& other) {
      return &other != &*result && other.conflicts_with(*result);
    };
    Dims shape = port.shape;
    shape[span.dim] = span.capacity;
    graph::StorageRef reserve = allocate(shape.product() * size_of(result->view.dtype));
    if (!reserve || std::ranges::any_of(port.accesses, is_read_back)) return Outcome::Needed;
    const Dims order = result->view.memory_order();
    const View place = View::contiguous(std::move(reserve), result->view.dtype, shape.pick(order))
                           .permute(inverse_permutation(order))
                           .slice(span.dim, 0, port.shape[span.dim]);
    lodge(result->view, place, span.dim, span.capacity);
    result->view = place;
  }
  const int64_t length = port.shape[span.dim];
  graph::lengthen(port, span.dim, span.capacity);
  // These move nothing, and may hold the old length.
  for (Access& access : port.accesses) {
    for (int dim = 0; dim < port.shape.size(); ++dim) access.view.strides[dim] *= port.shape[dim] > 1 ? 1 : 0;
  }
  graph::silence_from(port, span.dim, length);
  return Outcome::Needed;
}

Growth::Outcome Growth::redirect(graph::Node& node, std::span<const graph::Node> copies) {
  for (const graph::Node& copy : copies)
    copy.for_each_access([&](const Access& access) { bring_home(access.view.storage, access.writes); });
  bool reads_a_lodger = false;
  node.for_each_access([&](const Access& access) {
    if (access.writes) bring_home(access.view.storage, /*writes=*/true);
    reads_a_lodger |= lodges(access);
  });
  if (!reads_a_lodger) return Outcome::Needed;

  if (!takes_any_view(node)) {
    node.for_each_access([&](const Access& access) { bring_home(access.view.storage, /*writes=*/false); });
    return Outcome::Needed;
  }

  std::vector<std::optional<Span>> spans;
  for (Port& port : node.ports) spans.push_back(point_at_reserves(port));
  if (node.is<graph::Map>() && spans.front()) return pad_map(node.store(), *spans.front());
  if (!node.is<graph::SplitAttention>()) return Outcome::Needed;

  // Its kernels stop at the last key by themselves.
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
      return Outcome::Needed;
    capacity = std::min(capacity, span.capacity);
    along_keys.emplace_back(&port, span.dim);
  }
  if (capacity == INT64_MAX) return Outcome::Needed;
  for (const auto& [port, dim] : along_keys) graph::lengthen(*port, dim, capacity);
  return Outcome::Needed;
}

}  // namespace pumice::runtime
