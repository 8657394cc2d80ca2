#include "graph/fusion.h"

#include <set>
#include <span>
#include <unordered_map>

#include "graph/splice.h"

namespace pumice::graph {
namespace {

bool conflict(std::span<const Port> first, std::span<const Port> second) {
  for (const Port& a : first) {
    for (const Port& b : second) {
      for (const Access& access : a.accesses) {
        const auto clashes = [&](const Access& other) { return access.conflicts_with(other); };
        if (std::ranges::any_of(b.accesses, clashes)) return true;
      }
    }
  }
  return false;
}

/// Moves the Map `guest` into the store of `host`, if that is safe.
bool absorb(Node& host, Node& guest, Side side) {
  if (!guest.is<Map>() || host.is<Transfer>()) return false;
  // Other threads may still be running the host's loads while this one stores.
  if (conflict(std::span(host.ports).first(host.ports.size() - 1), guest.ports)) return false;
  std::optional<Port> merged = splice(host.store(), guest.store(), side);
  if (!merged) return false;
  host.store() = std::move(*merged);
  host.name = side == Side::Before ? guest.name + "+" + host.name : host.name + "+" + guest.name;
  guest.ports.clear();
  return true;
}

class Fuser {
 public:
  void add(Node node) {
    Positions before = conflicting(node);
    // A node may run right after the last one that it depends on.
    if (!before.empty() && absorb(placed_[*before.begin()], node, Side::After)) {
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
      if (!placed_[producer].is<Map>()) continue;
      const Positions blockers = conflicting(placed_[producer]);
      const auto nearest = blockers.upper_bound(host);
      if (nearest == blockers.end() || *nearest <= producer) {
        absorb(placed_[host], placed_[producer], Side::Before);
      }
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

  /// An absorbed node stays behind with no ports, so that positions hold.
  std::vector<Node> placed_;
  std::unordered_map<const Storage*, Users> users_;
};

}  // namespace

std::vector<Node> fuse(std::vector<Node> nodes) {
  Fuser fuser;
  for (Node& node : nodes) fuser.add(std::move(node));
  return fuser.finish();
}

}  // namespace pumice::graph
