#include "graph/eviction.h"

#include <algorithm>

namespace pumice::graph {
namespace {

Neighbours tenants_of(ByteRange block, std::span<const Tenant> tenants) {
  const auto first_from = [&](int64_t address) {
    const auto begin_of = [](const Tenant& tenant) { return tenant.addresses.begin; };
    return static_cast<size_t>(std::ranges::lower_bound(tenants, address, {}, begin_of) - tenants.begin());
  };
  return {first_from(block.begin), first_from(block.end)};
}

class Cheapest {
 public:
  void offer(Neighbours neighbours, double cost) {
    if (cost >= cost_) return;
    neighbours_ = neighbours;
    cost_ = cost;
  }
  std::optional<Neighbours> neighbours() const { return neighbours_; }

 private:
  std::optional<Neighbours> neighbours_;
  double cost_ = Tenant::kMustStay;
};

}  // namespace

std::optional<Neighbours> cheapest_gap(std::span<const ByteRange> blocks, std::span<const Tenant> tenants,
                                       int64_t bytes) {
  Cheapest cheapest;
  for (const ByteRange& block : blocks) {
    const Neighbours all = tenants_of(block, tenants);
    const auto freed_by = [&](Neighbours run) {
      return (run.end == all.end ? block.end : tenants[run.end].addresses.begin) -
             (run.begin == all.begin ? block.begin : tenants[run.begin - 1].addresses.end);
    };
    Neighbours run{all.begin, all.begin};
    double cost = 0;
    while (run.begin <= all.end) {
      if (freed_by(run) >= bytes) {
        cheapest.offer(run, cost);
        if (run.begin == run.end) return run;
        cost -= tenants[run.begin++].cost;
      } else if (run.end < all.end && tenants[run.end].cost < Tenant::kMustStay) {
        cost += tenants[run.end++].cost;
      } else {
        run.begin = ++run.end;
        cost = 0;
      }
    }
  }
  return cheapest.neighbours();
}

std::optional<Neighbours> cheapest_block(std::span<const ByteRange> blocks, std::span<const Tenant> tenants) {
  Cheapest cheapest;
  for (const ByteRange& block : blocks) {
    const Neighbours all = tenants_of(block, tenants);
    double cost = 0;
    for (size_t index = all.begin; index < all.end; ++index) cost += tenants[index].cost;
    if (all.begin < all.end) cheapest.offer(all, cost / static_cast<double>(block.size()));
  }
  return cheapest.neighbours();
}

}  // namespace pumice::graph
