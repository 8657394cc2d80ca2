#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace pumice::backend {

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
  /// If not empty, every product that can takes the kernel of this name.
  std::string pinned_product;
  /// If set, it collects each choice that is made.
  std::shared_ptr<std::vector<Choice>> survey;
  /// If set, it collects the source of each kernel that is planned, where kernels have one.
  std::shared_ptr<std::vector<std::string>> listing;

  /// The position of the winner among the candidates, or of the default if it is not one of them.
  size_t choose(const Choice& choice) const;
};

}  // namespace pumice::backend
