#include "operators/products.h"

#include <sstream>

#include "operators/table.h"
#include "ops/products/matmul.h"
#include "ops/reductions/reduction.h"

namespace pumice::onnx {
namespace {

View gemm(const Call& call) {
  const auto matrix = [&](size_t index, std::string_view transposed) {
    require(call.shape(index).size() == 2, "expected a matrix, but got shape {}",
            to_string(call.shape(index)));
    return call.node.flag(transposed) ? call[index].transpose(0, 1) : call[index];
  };
  const View a = matrix(0, "transA");
  const View b = matrix(1, "transB");
  View out = call.result({a.shape[0], b.shape[1]});
  const ops::Accumulate accumulate{call.optional(2).value_or(out), call.has(2) ? call.node.real("beta") : 0,
                                   call.node.real("alpha")};
  ops::matmul(call.stream, call.node.type, out, a, b, accumulate);
  return out;
}

View fused_matmul(const Call& call) {
  const auto operand = [&](size_t index, std::string_view transposed, std::string_view has_batch_inside) {
    View x = call[index];
    const int rank = x.rank();
    if (rank < 2) return x;
    if (call.node.flag(has_batch_inside)) x = x.permute(Dims::range(1, rank - 1) + Dims{0, rank - 1});
    return call.node.flag(transposed) ? x.transpose(rank - 2, rank - 1) : x;
  };
  const View a = operand(0, "transA", "transBatchA");
  const View product = matrix_product(call, a, operand(1, "transB", "transBatchB"), arithmetic_type(a.dtype));
  return call.map(product.shape, [&](Expression& at) {
    const Value sum = at.read(product);
    return sum * at.argument(call.node.real("alpha"), sum.type());
  });
}

/// An Einsum's labels. The dimensions under an ellipsis are digits, counted from its end.
struct Equation {
  std::vector<std::string> operands;
  std::string output;
};

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kEllipsisLabels = "76543210";

std::string spelled_out(std::string labels, size_t hidden) {
  const size_t start = labels.find(kEllipsis);
  return start == std::string::npos ? labels
                                    : labels.replace(start, kEllipsis.size(),
                                                     kEllipsisLabels.substr(kEllipsisLabels.size() - hidden));
}

Equation parse_equation(const Call& call) {
  std::string text = call.node.text("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::istringstream terms(text.substr(0, arrow) + ',');
  Equation equation;
  std::string all;
  size_t most_hidden = 0;
  for (std::string term; std::getline(terms, term, ',');) {
    const size_t rank = call.shape(equation.operands.size()).size();
    const size_t hidden =
        term.find(kEllipsis) == std::string::npos ? 0 : rank + kEllipsis.size() - term.size();
    require(hidden <= kEllipsisLabels.size() && spelled_out(term, hidden).size() == rank,
            "'{}' does not name {} dimensions", term, rank);
    most_hidden = std::max(most_hidden, hidden);
    all += equation.operands.emplace_back(spelled_out(term, hidden));
  }
  require(equation.operands.size() == call.size(), "'{}' does not name {} operands", text, call.size());
  if (arrow != std::string::npos) {
    equation.output = spelled_out(text.substr(arrow + 2), most_hidden);
    return equation;
  }
  // By default, the result has the letters that appear once, in alphabetical order.
  equation.output = spelled_out(std::string(kEllipsis), most_hidden);
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::ranges::count(all, label) == 1) equation.output += label;
  }
  return equation;
}

/// `view`, whose dimensions are `labels`, with a dimension for each of `wanted`. Repeated labels take a
/// diagonal.
View relabelled(const View& view, std::string_view labels, std::string_view wanted,
                const std::map<char, int64_t>& sizes) {
  View result{view.storage, view.dtype, view.offset};
  for (const char label : wanted) {
    require(sizes.contains(label), "no operand has the label '{}'", label);
    int64_t stride = 0;
    for (int dim = 0; dim < view.rank(); ++dim)
      stride += labels[dim] == label && view.shape[dim] != 1 ? view.strides[dim] : 0;
    result.shape.push_back(sizes.at(label));
    result.strides.push_back(stride);
  }
  return result;
}

View einsum(const Call& call) {
  const auto [operands, output] = parse_equation(call);
  std::map<char, int64_t> sizes;
  for (size_t index = 0; index < operands.size(); ++index) {
    for (size_t dim = 0; dim < operands[index].size(); ++dim) {
      int64_t& size = sizes.emplace(operands[index][dim], 1).first->second;
      size = broadcast({size}, {call.shape(index)[dim]})[0];
    }
  }
  // Each label is summed over, or belongs to the result and to one operand or to both.
  std::string summed, rows, columns, batch;
  for (const auto& [label, size] : sizes) {
    if (output.find(label) == std::string::npos) summed += label;
  }
  for (const char label : output) {
    const auto is_in = [&](const std::string& labels) { return labels.find(label) != std::string::npos; };
    (!is_in(operands.front()) ? columns : is_in(operands.back()) ? batch : rows) += label;
  }
  const View first = call[0];
  View out = call.result(relabelled(first, operands[0], output, sizes).shape);
  const int kept = out.rank();
  if (operands.size() == 1) {
    const View terms = relabelled(first, operands[0], output + summed, sizes);
    ops::fold(call.stream, call.node.type, graph::Reducer::Sum, padded_to_rank(out, terms.rank()), terms,
              Dims::range(kept, terms.rank()));
    return out;
  }
  const View a = relabelled(first, operands[0], batch + rows + summed, sizes);
  const View b = relabelled(call[1], operands[1], batch + columns + summed, sizes);
  const View c = relabelled(out, output, batch + rows + columns, sizes);
  const auto axes = [&](const View& view, const std::string& middle) {
    const auto begin = static_cast<int>(batch.size());
    const auto end = static_cast<int>(begin + middle.size());
    return ops::Axes{view.shape, Dims::range(0, begin), Dims::range(begin, end),
                     Dims::range(end, view.rank())};
  };
  ops::contract(call.stream,
                {call.node.type, a.dtype, axes(a, rows), [&](Expression& at) { return at.read(a); },
                 axes(b, columns), [&](Expression& at) { return at.read(b); }, axes(c, rows),
                 [&](Expression& at, Value sum) { at.write(c, sum); }});
  return out;
}

void check_einsum(const Node& node) {
  require<Unsupported>(node.inputs.size() <= 2, "it has more than two operands");
  for (const Operand& input : node.inputs) require_rank_at_most(Dims::kCapacity / 2, input);
}

}  // namespace

View matrix_product(const Call& call, const View& a, const View& b, std::optional<DType> dtype) {
  require(a.rank() > 0 && b.rank() > 0, "a scalar is no matrix");
  if (a.rank() == 1) {
    const View row = matrix_product(call, a.repeat(0, 1), b, dtype);
    return row.select(row.rank() - std::min(b.rank(), 2), 0);
  }
  if (b.rank() == 1) return matrix_product(call, a, b.repeat(1, 1), dtype).select(a.rank() - 1, 0);
  const Dims batches = broadcast(a.shape.slice(0, a.rank() - 2), b.shape.slice(0, b.rank() - 2));
  View out =
      ops::empty(call.stream, dtype.value_or(a.dtype), batches + Dims{a.shape[a.rank() - 2], b.shape.back()});
  // With one matrix for the whole batch, a single tall product fills its tiles better.
  const int64_t rows = a.shape.slice(0, a.rank() - 1).product();
  const std::optional<View> tall = b.rank() == 2 ? a.reshape({rows, a.shape.back()}) : std::nullopt;
  ops::matmul(call.stream, call.node.type, tall ? call.reshape(out, {rows, b.shape.back()}) : out,
              tall.value_or(a), b);
  return out;
}

Table product_operators() {
  const auto multiply = [](const Call& call) {
    return matrix_product(call, call[0], call[1], call.node.outputs[0].dtype);
  };
  return with_pattern(Pattern::Product, {
                                            {"Einsum", {einsum, check_einsum}},
                                            {"Gemm", {gemm, only_floats}},
                                            {"MatMul", {multiply}},
                                            {"com.microsoft.FusedMatMul", {fused_matmul}},
                                            {"com.microsoft.TransposeMatMul", {fused_matmul}},
                                        });
}

}  // namespace pumice::onnx
