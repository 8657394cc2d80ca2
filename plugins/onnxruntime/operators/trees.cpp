// Ensembles of trees. They become tables when the session is made, and a run takes all samples down all trees
// at once.

#include <cmath>
#include <set>

#include "operators/table.h"

namespace pumice::onnx {
namespace {

/// Trees as one table, in which each node compares a feature with its split. A leaf leads to itself.
class Forest {
 public:
  /// A node's next is at 4 times its number, plus the outcome: less, equal, greater or NaN.
  static constexpr int64_t kOutcomes = 4;

  explicit Forest(const Node& node) : features(node.get<Integers>("nodes_featureids")) {
    const auto branches = std::ssize(features);
    const std::vector<double> leaf_weights = numbers_in(node.get<View>("leaf_weights"));
    const Integers leaf_targets = node.get<Integers>("leaf_targetids");
    splits = numbers_in(node.get<View>("nodes_splits"));
    require(std::ssize(splits) == branches && leaf_targets.size() == leaf_weights.size(),
            "its trees' lists differ in length");
    next.resize(kOutcomes * branches);
    weights.resize(branches);
    targets.resize(branches, -1);
    for (size_t leaf = 0; leaf < leaf_weights.size(); ++leaf) {
      const int64_t own = std::ssize(features);
      add_node(0, 0, {own, own, own, own});
      weights.back() = leaf_weights[leaf];
      targets.back() = leaf_targets[leaf];
    }
    link_branches(node, branches, std::ssize(leaf_weights));
  }

  /// How many steps take every root to a leaf.
  int depth(const Integers& roots) const {
    std::set<int64_t> level(roots.begin(), roots.end());
    for (int steps = 0;; ++steps) {
      std::erase_if(level, [&](int64_t node) {
        require(node >= 0 && node < std::ssize(targets) && steps <= std::ssize(targets),
                "its nodes do not make trees");
        return targets[node] >= 0;
      });
      if (level.empty()) return steps;
      for (const int64_t node : std::exchange(level, {}))
        level.insert(&next[kOutcomes * node], &next[kOutcomes * node] + kOutcomes);
    }
  }

  Integers features;
  std::vector<double> splits;
  Integers next;
  std::vector<double> weights;
  /// -1 for a branch.
  Integers targets;

 private:
  static std::vector<double> numbers_in(const View& on_host) {
    std::vector<double> numbers;
    for (int64_t index = 0; index < on_host.numel(); ++index)
      numbers.push_back(host_element(on_host, index).as<double>());
    return numbers;
  }

  int64_t add_node(int64_t feature, double split, std::initializer_list<int64_t> onward) {
    features.push_back(feature);
    splits.push_back(split);
    next.insert(next.end(), onward);
    weights.push_back(0);
    targets.push_back(-1);
    return std::ssize(features) - 1;
  }

  void link_branches(const Node& node, int64_t branches, int64_t leaves) {
    // For each mode, the outcomes that make it true. The last is membership, which is a chain of equalities.
    constexpr std::string_view kTruths[] = {"<=", "<", "=>", ">", "=", "<>?", "="};
    const auto list = [&](const std::string& name) {
      Integers values = node.find<Integers>("nodes_" + name).value_or(Integers(branches));
      require(std::ssize(values) == branches, "its trees' lists differ in length");
      return values;
    };
    const auto children = [&](const std::string& side) {
      Integers numbers = list(side + "nodeids");
      for (int64_t branch = 0; const int64_t is_leaf : list(side + "leafs")) {
        require(numbers[branch] >= 0 && numbers[branch] < (is_leaf != 0 ? leaves : branches),
                "its nodes do not make trees");
        numbers[branch++] += is_leaf != 0 ? branches : 0;
      }
      return numbers;
    };
    const Integers if_true = children("true");
    const Integers if_false = children("false");
    const Integers tracks_nan = list("missing_value_tracks_true");
    const std::vector<double> modes = numbers_in(node.get<View>("nodes_modes"));
    const std::optional<View> sets = node.find<View>("membership_values");
    const std::vector<double> members = sets ? numbers_in(*sets) : std::vector<double>();
    auto member = members.begin();
    for (int64_t branch = 0; branch < branches; ++branch) {
      require(branch < std::ssize(modes) && modes[branch] >= 0 && modes[branch] < std::size(kTruths),
              "a node has no known mode");
      const auto mode = static_cast<size_t>(modes[branch]);
      int64_t otherwise = if_false[branch];
      if (mode + 1 == std::size(kTruths)) {
        require(member != members.end() && !std::isnan(*member), "a node has no members");
        splits[branch] = *member++;
        for (; member != members.end() && !std::isnan(*member); ++member)
          otherwise =
              add_node(features[branch], *member, {otherwise, if_true[branch], otherwise, if_false[branch]});
        if (member != members.end()) ++member;
      }
      for (int64_t place = kOutcomes * branch; const char outcome : std::string_view("<=>?")) {
        const bool is_true = kTruths[mode].find(outcome) != std::string_view::npos ||
                             (outcome == '?' && tracks_nan[branch] != 0);
        next[place++] = is_true ? if_true[branch] : otherwise;
      }
    }
  }
};

void tree_ensemble(Composition& parts) {
  const Node& node = parts.whole;
  enum Aggregate : uint8_t { kAverage, kSum };
  require<Unsupported>(node.integer("aggregate_function") <= kSum, "it takes an extreme of its trees");
  // ONNX and the CPU provider disagree on which number is which.
  require<Unsupported>(!node.flag("post_transform"), "it transforms its scores");
  const Forest forest(node);
  const Integers roots = node.get<Integers>("tree_roots");
  const Operand x = parts[0];
  const auto real_table = [&](const std::vector<double>& entries) {
    return x.dtype == DType::F64
               ? parts.constant(DType::F64, entries)
               : parts.constant(DType::F32, std::vector<float>(entries.begin(), entries.end()));
  };
  const auto test = [&](std::string_view type, std::vector<Operand> inputs) {
    return parts.add(type, std::move(inputs), {DType::Bool})[0];
  };
  const auto number = [&](int64_t value) { return parts.constant(host_number(DType::I64, value)); };
  const Operand features = parts.integers(forest.features);
  const Operand splits = real_table(forest.splits);
  const Operand next = parts.integers(forest.next);

  // As (sample, tree).
  const Operand samples = parts.add("Shape", {x}, {DType::I64}, {{"end", int64_t{1}}})[0];
  const Operand column = parts.apply("Concat", {samples, parts.integers({1})}, {{"axis", int64_t{0}}});
  Operand places = parts.apply("Expand", {parts.integers(roots), column});
  for (int step = forest.depth(roots); step > 0; --step) {
    const Operand value = parts.add("GatherElements", {x, parts.looked_up(features, places)}, {x.dtype},
                                    {{"axis", int64_t{1}}})[0];
    const Operand split = parts.looked_up(splits, places);
    places = parts.looked_up(
        next, parts.apply("Sum", {parts.apply("Mul", {places, number(Forest::kOutcomes)}),
                                  test("GreaterOrEqual", {value, split}), test("Greater", {value, split}),
                                  parts.apply("Mul", {number(3), test("IsNaN", {value})})}));
  }

  // As (sample, tree, target).
  places = parts.apply("Unsqueeze", {places}, {{"axes", Integers{2}}});
  const Operand targets = parts.apply("Range", {number(0), number(node.integer("n_targets")), number(1)});
  const Operand is_target = test("Equal", {parts.looked_up(parts.integers(forest.targets), places), targets});
  const Operand votes = parts.apply("Mul", {parts.looked_up(real_table(forest.weights), places), is_target});
  parts.give(parts.apply(node.integer("aggregate_function") == kSum ? "ReduceSum" : "ReduceMean", {votes},
                         {{"axes", Integers{1}}}));
}

}  // namespace

Table tree_operators() { return {{"ai.onnx.ml.TreeEnsemble", composed(tree_ensemble)}}; }

}  // namespace pumice::onnx
