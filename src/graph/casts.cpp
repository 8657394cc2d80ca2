#include "graph/casts.h"

#include <utility>

#include "graph/forwarding.h"

namespace pumice::graph {
namespace {

/// Whether `node` only converts a dense tensor to floats, which it lays out alike.
bool is_cast(const Node& node) {
  const Port& port = node.store();
  if (!node.is<Map>() || port.accesses.size() != 2) return false;
  const auto& [source, result] = std::tie(port.accesses[0], port.accesses[1]);
  const auto is_conversion = [](const Instruction& step) {
    return step.op == Op::Read || step.op == Op::Cast || step.op == Op::Write;
  };
  View as_result = result.view;
  as_result.strides = source.view.strides;
  return std::ranges::all_of(port.code, is_conversion) && !source.writes && !source.roams && !result.roams &&
         is_float(result.view.dtype) && source.view.dtype != result.view.dtype && result.view.is_dense() &&
         result.view.span() == result.range && as_result.same_elements(result.view);
}

/// Has `load` read the source of `cast` wherever it read the result, and convert that.
void convert_in(Port& load, const Port& cast) {
  const auto& [source, result] = std::tie(cast.accesses[0], cast.accesses[1]);
  std::vector<ValueId> renamed;
  for (const Instruction& original : std::exchange(load.code, {})) {
    Instruction instruction = original.renamed(renamed);
    Access* const read = instruction.has_access() ? &load.accesses[instruction.immediate] : nullptr;
    if (read == nullptr || read->view.storage != result.view.storage) {
      renamed.push_back(load.append(instruction));
      continue;
    }
    read->view.storage = source.view.storage;
    read->view.dtype = instruction.type = source.view.dtype;
    read->view.offset += source.view.offset - result.view.offset;
    read->range = source.range;
    // What a guard leaves out is zero in either type.
    std::vector<ValueId> converted{load.append(instruction)};
    for (const Instruction& step : std::span(cast.code).subspan(1, cast.code.size() - 2))
      converted.push_back(load.append(step.renamed(converted)));
    renamed.push_back(converted[cast.code.back().written()]);
  }
  for (ValueId& value : load.yields) value = renamed[value];
}

/// How many of the multiply-adds of `reader` take the result of `cast`. Nothing unless it is a product that
/// could load the source instead.
std::optional<int64_t> multiply_adds_on(const Port& cast, const Node& reader) {
  if (!reader.is<Matmul>()) return std::nullopt;
  const auto& [source, result] = std::tie(cast.accesses[0], cast.accesses[1]);
  int64_t count = 0;
  for (const Port& port : reader.ports) {
    for (const Access& access : port.accesses) {
      if (access.view.storage != result.view.storage) continue;
      // The offset of any other range is not in the window's key.
      const bool reads_it_all = access.range == result.range && access.view.dtype == result.view.dtype;
      const bool is_aligned = !access.roams || source.range.begin % Access::kAlignment == 0;
      if (&port == &reader.store() || access.writes || !reads_it_all || !is_aligned) return std::nullopt;
      count += reader.multiply_adds();
    }
  }
  return count;
}

}  // namespace

void forward_casts(std::vector<Node>& nodes, const Outlives& outlives, CastLimits limits,
                   const FitTogether& fit_together) {
  forward_maps(nodes, outlives, is_cast, [&](const Node& cast, std::span<Node* const> readers) {
    int64_t multiply_adds = 0;
    for (const Node* const reader : readers) {
      const std::optional<int64_t> own = multiply_adds_on(cast.store(), *reader);
      if (!own || (fit_together && !fit_together(*reader, cast))) return false;
      multiply_adds += *own;
    }
    const View& source = cast.store().accesses[0].view;
    const bool narrows = size_of(cast.store().accesses[1].view.dtype) <= size_of(source.dtype);
    if (multiply_adds / source.numel() > (narrows ? limits.narrowing : limits.widening)) return false;
    for (Node* const product : readers) {
      for (Port& load : std::span(product->ports).first(2)) convert_in(load, cast.store());
    }
    return true;
  });
}

}  // namespace pumice::graph
