#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace pumice::kernels {

/// Ways to compute one problem. Tuning files store both kinds of name, so they must not change.
struct Choice {
  std::string problem;
  /// The default comes first.
  std::vector<std::string> candidates;
};

/// A candidate for each problem.
using Winners = std::map<std::string, std::string>;

/// What overrides the default choices of kernel.
struct Tuning {
  Winners winners;
  /// If not empty, every product that can takes this row of the tile table.
  std::string pinned_tile;
  /// If set, it collects each choice that is made.
  std::shared_ptr<std::vector<Choice>> survey;
  /// If set, it collects the GLSL of each kernel that is planned.
  std::shared_ptr<std::vector<std::string>> listing;

  /// The position of the winner among the candidates, or of the default if it is not one of them.
  size_t choose(const Choice& choice) const;
};

}  // namespace pumice::kernels
