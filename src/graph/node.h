#pragma once

#include <array>
#include <string>
#include <variant>
#include <vector>

#include "graph/port.h"

namespace pumice::graph {

// The kernel families. Each states its ports and their axes. Whatever decides the order of a sum is
// a field here or a port's shape, so that fusion, which only rewrites expressions, cannot change it.

/// Ports: store (element).
struct Map {};

/// Copies bytes with the driver's copy command. Ports: source (byte), destination (byte).
struct Transfer {};

/// What a reduction keeps, from the values it takes to the results it gives.
enum class Reducer : uint8_t {
  None,
  Sum,
  Product,
  Max,
  Min,
  ArgMax,     ///< (value, integer key) to the same, for the largest value. Ties go to the lowest key.
  ArgMin,     ///< Likewise for the smallest. To both, NaN beats any number.
  Moments,    ///< value to (mean, sum of squared deviations)
  LogSumExp,  ///< value to (maximum, sum of exp(value - maximum))
};

/// Ports: load (row, column), then store (row), which is given the reducers' results.
/// A row-wise operation adds a third port (row, column), which is given what the second yields.
struct Reduce {
  std::array<Reducer, 3> reducers{};
  /// Whether a row's elements lie side by side in memory, rather than a column's.
  bool along_rows = true;
};

/// Running totals. Ports: load (row, column), store (row, column).
struct Scan {
  Reducer reducer = Reducer::Sum;
};

/// Bisection. Ports: test (row, column), which yields true for a row's first columns and false for the rest;
/// store (row), which is given how many are true.
struct Search {};

/// Updates that may collide. Ports: entry (place), which yields an int32 key and a source, with equal keys
/// side by side; store (source, column). In each column, the sources that have one key run in order on one
/// thread, and see each other's writes.
struct Scatter {};

/// Ports: a (batch, m, k), b (batch, n, k), store (batch, m, n). Convolutions are this family too,
/// with a sliding-window view as `b`.
struct Matmul {};

/// A 2-D convolution with so few filters that one thread computes them all. Ports: image (plane,
/// channel, y, x), already padded; filter (plane, filter, channel, y, x); store (plane, filter, y, x).
struct DirectConvolution {
  std::array<int32_t, 2> stride{};
  std::array<int32_t, 2> dilation{};
};

/// Two products in a chain, whose middle matrix is never stored: the result is the sum over columns of
/// `weight[row, column] * value[feature, column]`, and the weights come from scores, which are products.
/// Each pass of attention, forward or backward, has this form.
///
/// Ports: for each of one or two scores, left (batch, row, k) and right (batch, column, k); weight (batch,
/// row, column), which is given the scores; value (batch, feature, column); with `softmax`, a store
/// (batch, row) for each row's log-sum-exp; and the store (batch, row, feature). If the stores have fewer
/// batches than the rest, runs of neighbouring batches are summed.
struct Attention {
  /// Where the weights are known to be zero, so that whole tiles may be skipped.
  enum class Zeros : uint8_t { Nowhere, AboveDiagonal, BelowDiagonal };

  /// What its kernel needs of a device.
  static constexpr int64_t kThreads = 256;
  static constexpr int64_t kSharedBytes = 26 << 10;

  uint8_t scores = 1;
  /// The weight port yields a logit and a factor, and the weight is the logit's softmax times the factor.
  bool softmax = false;
  Zeros zeros = Zeros::Nowhere;
};

using Family =
    std::variant<Map, Transfer, Reduce, Scan, Search, Scatter, Matmul, DirectConvolution, Attention>;

/// A GPU does some tens of multiply-adds in the time that it takes to move one element.
inline constexpr int64_t kWorkPerElement = 32;

/// One unit of deferred work. What its ports write never overlaps what it reads, unless the two
/// accesses are in step and run on one thread: within one port, or in a Reduce's first and third.
struct Node {
  std::string name;
  Family family;
  std::vector<Port> ports;

  template <class F>
  bool is() const {
    return std::holds_alternative<F>(family);
  }
  /// The port that visits each element of the result exactly once, last of all.
  Port& store() { return ports.back(); }
  const Port& store() const { return ports.back(); }

  /// A heavy node gains nothing from fusion with earlier ones, so a window may end just before it.
  bool is_heavy() const { return is<Matmul>() || is<DirectConvolution>() || is<Attention>(); }
  /// Those of its products. Zero unless it is heavy.
  int64_t multiply_adds() const;
  /// Its floating-point operations, counting each step of an expression as one.
  int64_t flops() const;
  /// Roughly the multiply-adds that take as long as this node.
  int64_t work() const;

  template <class Visit>
  void for_each_access(Visit visit) const {
    for (const Port& port : ports) {
      for (const Access& access : port.accesses) {
        if (access.view.storage) visit(access);
      }
    }
  }
};

/// Saves copying the ports through an initializer list.
template <class... Ports>
Node make_node(std::string_view name, const Family& family, Ports... ports) {
  Node node{std::string(name), family, {}};
  node.ports.reserve(sizeof...(ports));
  (node.ports.push_back(std::move(ports)), ...);
  return node;
}

/// A Transfer of the bytes `range` of `source`, to `offset` in `destination`.
Node make_transfer(StorageRef source, ByteRange range, StorageRef destination, int64_t offset);

}  // namespace pumice::graph
