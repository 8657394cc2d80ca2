#include "tile/point.h"

#include "base/check.h"
#include "ops/windows/sliding.h"

namespace pumice::tile {

using graph::Value;
using graph::View;

const View& place_of(const Places& places, TensorId tensor) {
  const std::optional<View>& place = places[tensor];
  if (!place) fail<InternalError>("Pumice has a bug: a Tile tensor is used before it has a place");
  return *place;
}

View locate(const View& tensor, std::span<const Affine> subscripts, const Dims& sizes) {
  Affine position{.offset = tensor.offset};
  for (int dim = 0; dim < tensor.rank(); ++dim) position.add(subscripts[dim], tensor.strides[dim]);
  position.weights.resize(sizes.size());
  return {tensor.storage, tensor.dtype, position.offset, sizes, Dims(position.weights)};
}

std::optional<Value> Point::meets(std::vector<Constraint> constraints) {
  std::optional<Value> all;
  for (const auto& [value, extent] : guards_among(std::move(constraints), sizes_)) {
    const Range range = value.range_over(box_of(sizes_));
    const DType type = graph::index_type(std::max({-range.low, range.high, extent}));
    const View integers{nullptr, type, 0, {extent}, {1}};
    const Value coordinate = at_.read(locate(integers, {&value, 1}, sizes_).permute(own_));
    all = ops::also(all, within(coordinate, at_.argument(extent, type)));
  }
  return all;
}

std::optional<Value> Point::is_inside(const Access& access) {
  return meets(limits_of(access.subscripts, computation_[access.tensor].type.shape));
}

Value Point::read(const Access& access, const Guard& inside) {
  // Whatever guarded an earlier read holds wherever the term counts.
  const auto known = std::ranges::find(known_, access, &std::pair<Access, Value>::first);
  if (known != known_.end()) return known->second;
  const std::optional<View>& place = places_[access.tensor];
  const Value value = place ? at_.read(locate(*place, access.subscripts, sizes_).permute(own_),
                                       {.guard = inside, .bounds = place->span()})
                            : recompute(access, inside);
  known_.emplace_back(access, value);
  return value;
}

Value Point::recompute(const Access& access, const Guard& inside) {
  const auto& [type, definition] = computation_[access.tensor];
  const auto& producer = std::get<SolvedContraction>(definition);
  // Its loops are its own dimensions, but for those of size 1.
  std::vector<Affine> loops;
  for (int dim = 0; dim < type.shape.size(); ++dim) {
    if (type.shape[dim] > 1) loops.push_back(access.subscripts[dim]);
  }
  std::vector<Value> operands;
  for (Access operand : producer.pattern.operands) {
    for (Affine& subscript : operand.subscripts) subscript = subscript.substitute(loops);
    operands.push_back(read(operand, inside));
  }
  return evaluate(producer.stated.term, operands).to(type.dtype);
}

void Point::write(const Access& access, Value value) {
  const View& place = place_of(places_, access.tensor);
  at_.write(locate(place, access.subscripts, sizes_).permute(own_), value,
            {.guard = is_inside(access), .bounds = place.span()});
}

Value Point::evaluate(const Term& term, std::span<const Value> operands) {
  if (term.kind == Term::Kind::Operand) return operands[term.operand];
  // An argument, because a constant may be a size, and a new size should compile nothing.
  if (term.kind == Term::Kind::Constant) return at_.argument(term.value, term.type);
  if (term.kind == Term::Kind::Literal) return term.value.as<double>();
  std::vector<Value> arguments;
  for (const Term& argument : term.arguments) arguments.push_back(evaluate(argument, operands));
  return term.kind == Term::Kind::Cast ? arguments[0].to(term.type) : (*term.function)(arguments);
}

}  // namespace pumice::tile
