#include <map>

#include "ops/indexing/indexing.h"
#include "ops/reductions/softmax.h"
#include "tile/lowering.h"

namespace pumice::tile {
namespace {

using graph::View;

/// The most operations that a kernel repeats for one read of a tensor that has no place.
constexpr int kMostRecomputed = 32;

/// `indices`, which pick rows of `rows`, shaped to broadcast over each row.
ops::Subscript row_subscript(View indices, const View& rows) {
  for (int dim = 1; dim < rows.rank(); ++dim) indices = indices.repeat(indices.rank(), 1);
  return {indices, rows.shape[0], rows.strides[0]};
}

void lower_routine(ops::Stream& stream, Routine::Kind kind, const View& out, std::span<const View> operands) {
  using Kind = Routine::Kind;
  const auto form =
      kind == Kind::Softmax || kind == Kind::SoftmaxGradient ? ops::Softmax::Plain : ops::Softmax::Log;
  if (out.numel() == 0) return;
  switch (kind) {
    case Kind::Count: return ops::arange(stream, out, 0, 1);
    case Kind::Reshape: {
      const View flat = ops::empty(stream, out.dtype, operands[0].shape);
      ops::copy(stream, flat, operands[0]);
      return ops::copy(stream, out, View::contiguous(flat.storage, out.dtype, out.shape));
    }
    case Kind::Gather:
      return ops::gather(stream, "gather", out, operands[0].select(0, 0),
                         std::array{row_subscript(operands[1], operands[0])});
    case Kind::Scatter:
      ops::fill(stream, out, 0);
      return ops::scatter(stream, "scatter", out.select(0, 0).expand(operands[0].shape), operands[0],
                          std::array{row_subscript(operands[1], out)}, ops::Combine::Add);
    case Kind::Softmax:
    case Kind::LogSoftmax: return ops::softmax(stream, form, out, operands[0], 1);
    case Kind::SoftmaxGradient:
    case Kind::LogSoftmaxGradient:
      return ops::softmax_backward(stream, form, out, operands[0], operands[1], 1);
  }
}

/// Queues its kernels, and gives it a place if it has none.
void compute_tensor(ops::Stream& stream, const Computation& computation, Places& places, TensorId tensor) {
  const auto& [type, definition] = computation[tensor];
  const auto* const routine = std::get_if<Routine>(&definition);
  if (routine != nullptr && routine->kind == Routine::Kind::Reshape && !places[tensor]) {
    places[tensor] = place_of(places, routine->operands[0]).reshape(type.shape);
    if (places[tensor]) return;
  }
  if (!places[tensor]) places[tensor] = ops::empty(stream, type.dtype, type.shape);
  if (routine != nullptr) {
    std::vector<View> operands;
    for (const TensorId operand : routine->operands) operands.push_back(place_of(places, operand));
    return lower_routine(stream, routine->kind, place_of(places, tensor), operands);
  }
  const auto& contraction = std::get<SolvedContraction>(definition);
  lower_contraction({stream, computation, places, contraction, {tensor, contraction.pattern.output}});
}

/// The needed tensors that get no place. These are cheap and larger than all that they read, as a broadcast
/// is. The stream's fusion would spare some of them too, but not those with several readers.
std::vector<bool> choose_recomputed(const Computation& computation, const std::vector<bool>& is_needed,
                                    const Places& places) {
  std::vector<bool> must_have_place(computation.size());
  for (TensorId tensor = 0; tensor < computation.size(); ++tensor) {
    if (!is_needed[tensor]) continue;
    const auto* const contraction = std::get_if<SolvedContraction>(&computation[tensor].definition);
    if (contraction != nullptr && contraction->stated.fallback)
      must_have_place[*contraction->stated.fallback] = true;
    if (contraction != nullptr && !is_product(computation, tensor)) continue;
    for (const TensorId operand : computation[tensor].operands()) must_have_place[operand] = true;
  }

  struct Recipe {
    int operations = 0;
    int64_t largest_read = 0;
  };
  std::vector<Recipe> recipes;
  std::vector<bool> is_recomputed;
  for (TensorId tensor = 0; tensor < computation.size(); ++tensor) {
    Recipe recipe{.operations = 1};
    for (const TensorId operand : computation[tensor].operands()) {
      recipe.operations += recipes[operand].operations;
      recipe.largest_read = std::max(recipe.largest_read, recipes[operand].largest_read);
    }
    const int64_t elements = computation[tensor].type.shape.product();
    is_recomputed.push_back(is_needed[tensor] && !places[tensor] && !must_have_place[tensor] &&
                            recipe.operations <= kMostRecomputed && recipe.largest_read < elements &&
                            is_pointwise(computation, tensor));
    recipes.push_back(is_recomputed.back() ? recipe : Recipe{.largest_read = elements});
  }
  return is_recomputed;
}

/// For each tensor, the last one whose kernel reads it.
std::vector<TensorId> find_last_readers(const Computation& computation, const std::vector<bool>& is_needed,
                                        const std::vector<bool>& is_recomputed) {
  std::vector<TensorId> last(computation.size());
  for (TensorId tensor = computation.size(); tensor-- > 0;) {
    if (!is_needed[tensor]) continue;
    const TensorId reader = is_recomputed[tensor] ? last[tensor] : tensor;
    for (const TensorId operand : computation[tensor].operands())
      last[operand] = std::max(last[operand], reader);
  }
  return last;
}

}  // namespace

std::vector<bool> find_needed(const Computation& computation, const std::vector<bool>& is_known,
                              std::span<const TensorId> targets) {
  std::vector<bool> is_needed(computation.size());
  for (const TensorId target : targets) is_needed[target] = true;
  for (TensorId tensor = computation.size(); tensor-- > 0;) {
    if (!is_needed[tensor] || is_known[tensor]) continue;
    for (const TensorId operand : computation[tensor].operands()) is_needed[operand] = true;
  }
  return is_needed;
}

void execute(ops::Stream& stream, const Computation& computation, Places places,
             std::span<const Target> targets) {
  std::vector<bool> is_known;
  for (const std::optional<View>& place : places) is_known.push_back(place.has_value());
  std::vector<TensorId> wanted;
  for (const auto& [tensor, place] : targets) {
    wanted.push_back(tensor);
    if (!places[tensor]) places[tensor] = place;
  }
  std::vector<bool> is_needed = find_needed(computation, is_known, wanted);
  for (TensorId tensor = 0; tensor < computation.size(); ++tensor)
    is_needed[tensor] = is_needed[tensor] && !is_known[tensor];
  const std::vector<bool> is_recomputed = choose_recomputed(computation, is_needed, places);
  const std::vector<TensorId> last_readers = find_last_readers(computation, is_needed, is_recomputed);

  // Each temporary is let go after its last reader, or a window that ends would have to keep it.
  std::multimap<TensorId, TensorId> temporaries;
  for (TensorId tensor = 0; tensor < computation.size(); ++tensor) {
    if (!is_needed[tensor] || is_recomputed[tensor]) continue;
    if (!places[tensor]) temporaries.emplace(last_readers[tensor], tensor);
    compute_tensor(stream, computation, places, tensor);
    for (auto [done, end] = temporaries.equal_range(tensor); done != end; ++done)
      places[done->second].reset();
  }
  // A target may be an input, or the same tensor as another.
  for (const auto& [tensor, place] : targets) {
    const View& computed = place_of(places, tensor);
    if (!computed.same_elements(place) && place.numel() > 0) ops::copy(stream, place, computed);
  }
}

}  // namespace pumice::tile
