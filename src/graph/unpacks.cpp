#include "graph/unpacks.h"

#include "graph/forwarding.h"
#include "graph/splice.h"

namespace pumice::graph {
namespace {

bool is_unpack(const Node& node) {
  const Port& port = node.store();
  if (!node.is<Map>() || std::ranges::none_of(port.accesses, reads_codes) ||
      std::ranges::count_if(port.code, &Instruction::has_effect) != 1)
    return false;
  const Access& result = port.accesses.back();
  // The planes and the scales of one format may all span the same bytes.
  int64_t largest_read = 0;
  for (const Access& access : port.accesses) {
    if (!access.writes && access.view.storage) largest_read = std::max(largest_read, access.range.size());
  }
  return result.writes && is_float(result.view.dtype) && largest_read < result.range.size();
}

/// `product`, with `unpack` in each load that read its result. Nothing if it has any other use for that.
std::optional<Node> with_unpack(Node product, const Port& unpack) {
  if (!product.is<Matmul>()) return std::nullopt;
  for (Port& load : std::span(product.ports).first(2)) {
    if (load.conflicts_with(unpack) && splice_into_load(load, nullptr, unpack))
      load.prune([](const Access& /*write*/) { return false; });
  }
  bool still_uses_it = false;
  product.for_each_access([&](const Access& access) {
    still_uses_it |= access.view.storage == unpack.accesses.back().view.storage;
  });
  return still_uses_it ? std::nullopt : std::optional(std::move(product));
}

}  // namespace

void forward_unpacks(std::vector<Node>& nodes, const Outlives& outlives, const FitTogether& fit_together) {
  forward_maps(nodes, outlives, is_unpack, [&](const Node& unpack, std::span<Node* const> readers) {
    std::vector<Node> products;
    for (const Node* const reader : readers) {
      std::optional<Node> product = with_unpack(*reader, unpack.store());
      if (!product || (fit_together && !fit_together(*reader, unpack))) return false;
      products.push_back(std::move(*product));
    }
    for (size_t index = 0; index < readers.size(); ++index) *readers[index] = std::move(products[index]);
    return true;
  });
}

}  // namespace pumice::graph
