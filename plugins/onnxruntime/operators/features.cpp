// Operators that prepare the features of classical machine learning.

#include <set>

#include "operators/table.h"
#include "ops/reductions/sort.h"

namespace pumice::onnx {
namespace {

View select_features(const Call& call) {
  const View x = call.of_rank_at_least(1);
  const View rows = x.rank() == 1 ? x.repeat(0, 1) : x;
  return ops::Slices(rows, rows.rank() - 1, call.reshape(call[1], {call[1].numel()}))
      .gathered(call.stream, call.node.type);
}

void binarize(Composition& parts) {
  const Operand threshold = parts.constant(host_number(DType::F32, parts.whole.real("threshold")));
  parts.give(parts.add("Greater", {parts[0], threshold}, {DType::Bool})[0]);
}

/// Each value's place in a rising vector of keys, or their number if it is not among them.
View find_among_keys(const Call& call) {
  const View keys = call[1];
  const View before = ops::empty(call.stream, DType::I64, call.shape(0));
  ops::search_sorted(call.stream, before, keys, call[0], /*counts_equal=*/false);
  return call.map(before.shape, [&](Expression& at) {
    const Value place = at.read(before);
    const Value count = at.extent(keys.numel());
    const Value key = at.read(keys.select(0, 0), {place < count, place * at.stride(keys, 0)});
    return where(key == at.read(call[0]), place, count);
  });
}

/// A pool of n-grams as a tree of their prefixes, with a level for each length.
class Prefixes {
 public:
  struct Level {
    /// A prefix's is the place of the one before its last word, times `base`, plus that word's place.
    Integers keys;
    /// Where each is counted, and then where those that are not in the pool are.
    Integers columns;
  };

  Prefixes(const Node& node, int64_t spare_column) {
    const Integers pool = node.get<Integers>("pool_int64s");
    const Integers columns = node.get<Integers>("ngram_indexes");
    Integers starts = node.get<Integers>("ngram_counts");
    starts.push_back(std::ssize(pool));
    require(starts.front() >= 0 && std::ranges::is_sorted(starts), "its n-grams do not fit its pool");
    std::vector<std::map<Integers, int64_t>> by_length(starts.size() - 1);
    size_t number = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      for (int64_t first = starts[length - 1]; first + length <= starts[length]; first += length) {
        require(number < columns.size(), "it has more n-grams than indices");
        for (int64_t part = 1; part <= length; ++part)
          by_length[part - 1].emplace(Integers(pool.begin() + first, pool.begin() + first + part),
                                      spare_column);
        by_length[length - 1][Integers(pool.begin() + first, pool.begin() + first + length)] =
            columns[number++];
      }
    }
    const std::set<int64_t> distinct(pool.begin(), pool.end());
    words.assign(distinct.begin(), distinct.end());
    base = std::ssize(words) + 1;
    std::map<Integers, int64_t> places{{{}, 0}};
    for (const auto& prefixes : by_length) {
      Level& level = levels.emplace_back();
      for (const auto& [prefix, column] : prefixes) {
        places[prefix] = std::ssize(level.keys);
        level.keys.push_back(places.at({prefix.begin(), prefix.end() - 1}) * base +
                             (std::ranges::lower_bound(words, prefix.back()) - words.begin()));
        level.columns.push_back(column);
      }
      level.columns.push_back(spare_column);
    }
  }

  Integers words;
  int64_t base;
  std::vector<Level> levels;
};

/// A model lists them in the order of its pool.
std::vector<float> by_column(const std::vector<float>& weights, const Integers& columns, int64_t width) {
  require(weights.size() == columns.size(), "it has {} weights for {} n-grams", weights.size(),
          columns.size());
  std::vector<float> placed(width);
  for (size_t gram = 0; gram < weights.size(); ++gram) placed[columns[gram]] = weights[gram];
  for (size_t gram = 0; gram < weights.size(); ++gram)
    require<Unsupported>(placed[columns[gram]] == weights[gram], "n-grams of unlike weights share an output");
  return placed;
}

void count_ngrams(Composition& parts) {
  const Node& node = parts.whole;
  require<Unsupported>(parts[0].rank.has_value() && node.attributes.contains("pool_int64s"),
                       "its rank or its pool is not known");
  const Integers indices = node.get<Integers>("ngram_indexes");
  require(!indices.empty() && std::ranges::min(indices) >= 0, "its n-grams have no indices");
  const int64_t width = std::ranges::max(indices) + 1;
  const Prefixes prefixes(node, width);
  const Node::Attributes along_rows{{"axis", int64_t{-1}}};
  const auto between = [&](const Operand& x, int64_t start, int64_t end) {
    return parts.apply("Slice", {x},
                       {{"starts", Integers{start}}, {"ends", Integers{end}}, {"axes", Integers{-1}}});
  };
  const auto find = [&](const Operand& x, const Integers& keys) {
    return parts.add("pumice.Find", {x, parts.integers(keys)}, {DType::I64})[0];
  };
  const auto filled = [&](const Operand& shape, float value) {
    return parts.add("ConstantOfShape", {shape}, {DType::F32},
                     {{"value", host_number(DType::F32, value)}})[0];
  };

  const Operand words = find(parts.cast(parts[0], DType::I64), prefixes.words);
  const Operand rows = parts.add("Shape", {words}, {DType::I64}, {{"end", int64_t{-1}}})[0];
  Operand counts = filled(parts.apply("Concat", {rows, parts.integers({width + 1})}, along_rows), 0);
  const int64_t longest = std::min<int64_t>(node.integer("max_gram_length"), std::ssize(prefixes.levels));
  for (int64_t step = 1; step <= node.integer("max_skip_count") + 1; ++step) {
    Operand keys = words;
    for (int64_t length = 1; length <= longest; ++length) {
      const Prefixes::Level& level = prefixes.levels[length - 1];
      const Operand places = find(keys, level.keys);
      if (length >= node.integer("min_gram_length") && (length > 1 || step == 1)) {
        counts = parts.apply("ScatterElements",
                             {counts, parts.looked_up(parts.integers(level.columns), places),
                              filled(parts.apply("Shape", {places}), 1)},
                             {{"axis", int64_t{-1}}, {"reduction", "add"}});
      }
      if (length == longest) break;
      keys = parts.plus(parts.apply("Mul", {between(places, 0, -step), parts.integers({prefixes.base})}),
                        between(words, length * step, INT64_MAX));
    }
  }
  counts = between(counts, 0, width);
  if (node.text("mode") == "IDF") counts = parts.apply("Sign", {counts});
  const auto weights = node.find<std::vector<float>>("weights");
  parts.give(
      weights && node.text("mode") != "TF"
          ? parts.apply("Mul", {counts, parts.constant(DType::F32, by_column(*weights, indices, width))})
          : counts);
}

}  // namespace

Table feature_operators() {
  return {
      {"TfIdfVectorizer", composed(count_ngrams)},
      {"ai.onnx.ml.ArrayFeatureExtractor", {select_features}},
      {"ai.onnx.ml.Binarizer", composed(binarize)},
      {"pumice.Find", {find_among_keys}},
  };
}

}  // namespace pumice::onnx
