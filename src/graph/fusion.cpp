#include "graph/fusion.h"

#include <set>
#include <span>
#include <unordered_map>

#include "graph/splice.h"

namespace pumice::graph {
namespace {

bool conflict(std::span<const Port> first, std::span<const Port> second) {
  return std::ranges::find_first_of(first, second, &Port::conflicts_with) != first.end();
}

void record_fusion(Node& host, Node& guest, Side side) {
  host.name = side == Side::Before ? guest.name + "+" + host.name : host.name + "+" + guest.name;
  guest.ports.clear();
}

/// Moves the Map `guest` into the store of `host`, if that is safe.
bool absorb(Node& host, Node& guest, Side side) {
  if (!guest.is<Map>() || host.is<Transfer>()) return false;
  // Other threads may still be running the host's loads while this one stores.
  if (conflict(std::span(host.ports).first(host.ports.size() - 1), guest.ports)) return false;
  std::optional<Port> merged = splice(host.store(), guest.store(), side);
  if (!merged) return false;
  host.store() = std::move(*merged);
  record_fusion(host, guest, side);
  return true;
}

/// Moves the Map `guest` into the load of a reduction, which visits each element once. A product's loads
/// visit each many times, so they take no guests.
bool absorb_into_load(Node& host, Node& guest) {
  if (!host.is<Reduce>()) return false;
  const Reduce::Ports ports = host.ports_of<Reduce>();
  if (ports.finish.conflicts_with(guest.store())) return false;
  Port& load = host.ports.front();
  if (!splice_into_load(load, ports.revisit != nullptr ? &host.store() : nullptr, guest.store()))
    return false;
  record_fusion(host, guest, Side::Before);
  return true;
}

class Fuser {
 public:
  explicit Fuser(const FitTogether& fit_together) : fit_together_(fit_together) {}

  void add(Node node) {
    Positions before = conflicting(node);
    // A node may run right after the last one that it depends on.
    Node* const latest = before.empty() ? nullptr : &placed_[*before.begin()];
    if (latest != nullptr && fit(*latest, node) && absorb(*latest, node, Side::After)) {
      const size_t host = before.extract(before.begin()).value();
      pull_into(host, before);
    } else {
      placed_.push_back(std::move(node));
      pull_into(placed_.size() - 1, before);
    }
  }

  std::vector<Node> finish() {
    std::erase_if(placed_, [](const Node& node) { return node.ports.empty(); });
    return std::move(placed_);
  }

 private:
  using Positions = std::set<size_t, std::greater<>>;

  bool fit(const Node& host, const Node& guest) const { return !fit_together_ || fit_together_(host, guest); }

  /// The placed nodes that `node` cannot swap with, latest first.
  Positions conflicting(const Node& node) {
    Positions found;
    node.for_each_access([&](const Access& access) {
      const Users& users = users_[access.view.storage.get()];
      for (const size_t position : access.writes ? users.all : users.writers) {
        if (!found.contains(position) && conflict(placed_[position].ports, node.ports))
          found.insert(position);
      }
    });
    return found;
  }

  /// Delays each of `producers` into `host`, where no node between them needs it first.
  void pull_into(size_t host, const Positions& producers) {
    for (const size_t producer : producers) {
      if (!placed_[producer].is<Map>() || !fit(placed_[host], placed_[producer])) continue;
      const Positions blockers = conflicting(placed_[producer]);
      const auto nearest = blockers.upper_bound(host);
      if (nearest != blockers.end() && *nearest > producer) continue;
      if (!absorb(placed_[host], placed_[producer], Side::Before))
        absorb_into_load(placed_[host], placed_[producer]);
    }
    placed_[host].for_each_access([&](const Access& access) {
      Users& users = users_[access.view.storage.get()];
      users.all.insert(host);
      if (access.writes) users.writers.insert(host);
    });
  }

  struct Users {
    Positions all;
    Positions writers;
  };

  const FitTogether& fit_together_;
  /// An absorbed node stays behind with no ports, so that positions hold.
  std::vector<Node> placed_;
  std::unordered_map<const Storage*, Users> users_;
};

}  // namespace

std::vector<Node> fuse(std::vector<Node> nodes, const FitTogether& fit_together) {
  Fuser fuser(fit_together);
  for (Node& node : nodes) fuser.add(std::move(node));
  return fuser.finish();
}

}  // namespace pumice::graph
