#pragma once

#include "graph/dead_work.h"
#include "graph/fusion.h"

namespace pumice::graph {

/// Whether `access` reads bytes, which is how quantised weights of any format are kept.
inline bool reads_codes(const Access& access) {
  return !access.writes && access.view.storage &&
         (access.view.dtype == DType::U8 || access.view.dtype == DType::I8);
}

/// Moves each Map that makes floats of fewer bytes into the loads of the products that alone read them. So
/// weights stay packed however a program spells their unpacking.
void forward_unpacks(std::vector<Node>& nodes, const Outlives& outlives,
                     const FitTogether& fit_together = nullptr);

}  // namespace pumice::graph
