#pragma once

#include "tile/builtins.h"
#include "tile/loops.h"
#include "tile/syntax.h"
#include "tile/tensor_type.h"

namespace pumice::tile {

/// A tensor's position in its Computation.
using TensorId = size_t;

/// A scalar function of a contraction's operands.
struct Term {
  /// A Literal is a constant that takes the type of whatever it meets.
  enum class Kind : uint8_t { Operand, Constant, Literal, Cast, Apply };

  Kind kind = Kind::Operand;
  size_t operand = 0;
  Scalar value = 0;
  DType type = DType::I32;
  Elementwise function = nullptr;
  std::vector<Term> arguments;

  static Term read(size_t operand) { return {.operand = operand}; }
  static Term constant(Scalar value, DType type) {
    return {.kind = Kind::Constant, .value = value, .type = type};
  }
  static Term cast(Term term, DType type) {
    return {.kind = Kind::Cast, .type = type, .arguments = {std::move(term)}};
  }
  static Term apply(Elementwise function, std::vector<Term> arguments) {
    return {.kind = Kind::Apply, .function = function, .arguments = std::move(arguments)};
  }
};

struct Access {
  TensorId tensor;
  std::vector<Affine> subscripts;

  bool operator==(const Access&) const = default;
};

/// Where a contraction writes and reads at each point, and which other points it leaves out.
struct Pattern {
  std::vector<Affine> output;
  std::vector<Access> operands;
  std::vector<Constraint> constraints;
};

/// An elementwise operation is one of these too, and so is the gradient of either.
struct Contraction {
  Aggregation aggregation = Aggregation::Assign;
  Term term;
  size_t indices = 0;
  Pattern pattern;
  /// Of the output's own type and shape.
  std::optional<TensorId> fallback;
};

struct SolvedContraction {
  Contraction stated;
  Loops loops;
  /// In terms of the loops, with only the constraints that some of their points break.
  Pattern pattern;
};

/// The operations whose addresses are not affine, or that have a kernel of their own.
struct Routine {
  enum class Kind : uint8_t {
    Count,    ///< 0, 1, 2 and so on
    Reshape,  ///< (tensor)
    Gather,   ///< (rows, indices)
    Scatter,  ///< (rows, indices), summed into zeros
    Softmax,  ///< (matrix)
    LogSoftmax,
    SoftmaxGradient,  ///< (the output's gradient, the output)
    LogSoftmaxGradient,
  };

  Kind kind;
  std::vector<TensorId> operands;
};

struct Given {};

struct Tensor {
  TensorType type;
  std::variant<Given, SolvedContraction, Routine> definition;

  std::vector<TensorId> operands() const;
};

/// A function for inputs of known types: a list of tensors, each defined from earlier ones. The inputs come
/// first.
///
/// What adds a tensor throws InvalidArgument if it cannot be computed.
class Computation {
 public:
  TensorId add_given(const TensorType& type) { return append({type, Given{}}); }
  TensorId add(const TensorType& type, Routine routine) { return append({type, std::move(routine)}); }
  TensorId add(const TensorType& type, Contraction contraction);
  /// The operands must broadcast to the shape.
  TensorId add_elementwise(const TensorType& type, Term term, std::span<const TensorId> operands);
  TensorId add_filled(const TensorType& type, Scalar value);
  /// Broadcasts and converts, if it has to.
  TensorId converted(TensorId tensor, const TensorType& type);

  size_t size() const { return tensors_.size(); }
  const Tensor& operator[](TensorId tensor) const { return tensors_[tensor]; }
  /// A copy, which stays valid as the computation grows.
  TensorType type_of(TensorId tensor) const { return tensors_[tensor].type; }

  std::vector<TensorId> outputs;

 private:
  TensorId append(Tensor tensor);

  std::vector<Tensor> tensors_;
};

/// What keeps `subscripts` inside `shape`.
std::vector<Constraint> limits_of(std::span<const Affine> subscripts, const Dims& shape);
/// Those of `constraints` that some point of a box with these sizes breaks.
std::vector<Constraint> guards_among(std::vector<Constraint> constraints, const Dims& sizes);

/// Throws SourceError if the inputs do not fit `function`, which must have been checked.
Computation bind(const Source& source, const syntax::Function& function, std::span<const TensorType> inputs);

struct Differentiated {
  /// The forward computation's tensors, and then more.
  Computation computation;
  /// The given tensor for the gradient of each output that has one.
  std::vector<std::optional<TensorId>> seeds;
  /// The gradient of each input.
  std::vector<TensorId> gradients;
};

/// `is_seeded` says which outputs have a gradient. Nothing flows through a tensor of integers.
Differentiated differentiate(const Computation& forward, const std::vector<bool>& is_seeded);

}  // namespace pumice::tile
