#include "tile/function.h"

#include <mutex>

#include "base/check.h"
#include "base/lru_cache.h"
#include "tile/lowering.h"

namespace pumice::tile {
namespace {

using graph::View;

constexpr size_t kComputationsKept = 64;

std::string signature_of(std::span<const TensorType> types) {
  std::string signature;
  for (const auto& [dtype, shape, constant] : types) {
    signature.append(name_of(dtype))
        .append(to_string(shape))
        .append(constant ? fmt::format("={};", *constant) : ";");
  }
  return signature;
}

void require_count(std::string_view role, size_t count, size_t expected) {
  require(count == expected, "Tile: expected {} {}, but got {}", expected, role, count);
}

void require_type(std::string_view role, const std::string& name, const View& view, const TensorType& type) {
  if (view.dtype == type.dtype && view.shape == type.shape) return;
  fail("Tile: expected {} {} to be {} {}, but it is {} {}", role, name, name_of(type.dtype),
       to_string(type.shape), name_of(view.dtype), to_string(view.shape));
}

/// Gives `views` an entry for each of `count`, if it has none.
Places one_for_each(std::string_view role, Places views, size_t count) {
  if (views.empty()) views.resize(count);
  require_count(role, views.size(), count);
  return views;
}

Places places_for(const Computation& computation, std::span<const View> inputs) {
  Places places(inputs.begin(), inputs.end());
  places.resize(computation.size());
  return places;
}

}  // namespace

/// The source, and its computations for the input types that were last seen.
class Function::Computations {
 public:
  explicit Computations(std::string_view text) : source_(text), syntax_(parse(source_)) {
    check(source_, syntax_);
  }

  const syntax::Function& syntax() const { return syntax_; }

  std::shared_ptr<const Computation> forward(std::span<const TensorType> inputs) {
    return cached(forward_, signature_of(inputs), [&] { return tile::bind(source_, syntax_, inputs); });
  }

  std::shared_ptr<const Differentiated> backward(std::span<const TensorType> inputs,
                                                 const std::vector<bool>& is_seeded) {
    std::string signature = signature_of(inputs);
    for (const bool flag : is_seeded) signature += flag ? '1' : '0';
    return cached(backward_, signature, [&] { return tile::differentiate(*forward(inputs), is_seeded); });
  }

 private:
  template <class Made, class Make>
  std::shared_ptr<const Made> cached(LruCache<Made>& cache, std::string_view signature, Make make) {
    const Digest key = Digest::of(signature);
    const std::scoped_lock lock(mutex_);
    if (auto found = cache.find(key)) return found;
    auto made = std::make_shared<const Made>(make());
    cache.insert(key, made);
    return made;
  }

  Source source_;
  syntax::Function syntax_;
  std::recursive_mutex mutex_;
  LruCache<Computation> forward_{kComputationsKept};
  LruCache<Differentiated> backward_{kComputationsKept};
};

std::vector<TensorType> types_of(std::span<const View> tensors) {
  std::vector<TensorType> types;
  for (const View& tensor : tensors) {
    const bool is_integer = !tensor.storage && tensor.rank() == 0;
    types.push_back({tensor.dtype, tensor.shape, is_integer ? std::optional(tensor.offset) : std::nullopt});
  }
  return types;
}

Function::Function(std::string_view source) : computations_(std::make_shared<Computations>(source)) {}

std::vector<std::string> Function::input_names() const {
  std::vector<std::string> names;
  for (const syntax::Input& input : computations_->syntax().inputs) names.push_back(input.name.text);
  return names;
}

std::vector<std::string> Function::output_names() const {
  std::vector<std::string> names;
  for (const syntax::Name& output : computations_->syntax().outputs) names.push_back(output.text);
  return names;
}

std::vector<TensorType> Function::output_types(std::span<const TensorType> inputs) const {
  const auto computation = computations_->forward(inputs);
  std::vector<TensorType> types;
  for (const TensorId output : computation->outputs) types.push_back(computation->type_of(output));
  return types;
}

std::vector<View> Function::operator()(ops::Stream& stream, std::span<const View> inputs) const {
  std::vector<View> outputs;
  for (const TensorType& type : output_types(types_of(inputs))) {
    outputs.push_back(ops::empty(stream, type.dtype, type.shape));
  }
  run(stream, inputs, outputs);
  return outputs;
}

void Function::run(ops::Stream& stream, std::span<const View> inputs, std::span<const View> outputs) const {
  const auto computation = computations_->forward(types_of(inputs));
  require_count("outputs", outputs.size(), computation->outputs.size());
  std::vector<Target> targets;
  for (size_t number = 0; number < outputs.size(); ++number) {
    const TensorId tensor = computation->outputs[number];
    require_type("the output", computations_->syntax().outputs[number].text, outputs[number],
                 computation->type_of(tensor));
    targets.push_back({tensor, outputs[number]});
  }
  execute(stream, *computation, places_for(*computation, inputs), targets);
}

void Function::differentiate(ops::Stream& stream, std::span<const View> inputs,
                             const Gradients& gradients) const {
  const syntax::Function& syntax = computations_->syntax();
  const Places seeds = one_for_each("gradients of outputs", gradients.of_outputs, syntax.outputs.size());
  const Places outputs = one_for_each("outputs", gradients.outputs, syntax.outputs.size());
  const Places wanted = one_for_each("gradients of inputs", gradients.of_inputs, syntax.inputs.size());
  std::vector<bool> is_seeded;
  for (const std::optional<View>& seed : seeds) is_seeded.push_back(seed.has_value());
  const auto backward = computations_->backward(types_of(inputs), is_seeded);
  const Computation& computation = backward->computation;

  Places known = places_for(computation, inputs);
  const auto supply = [&](std::string_view role, size_t output, std::optional<TensorId> tensor,
                          const Places& views) {
    const std::optional<View>& view = views[output];
    if (!tensor || !view) return;
    require_type(role, syntax.outputs[output].text, *view, computation.type_of(*tensor));
    known[*tensor] = view;
  };
  for (size_t output = 0; output < seeds.size(); ++output) {
    supply("the gradient of", output, backward->seeds[output], seeds);
    supply("the output", output, computation.outputs[output], outputs);
  }
  std::vector<Target> targets;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const std::optional<View>& place = wanted[input];
    if (!place) continue;
    require_type("the gradient of", syntax.inputs[input].name.text, *place, computation.type_of(input));
    targets.push_back({backward->gradients[input], *place});
  }
  execute(stream, computation, std::move(known), targets);
}

std::vector<bool> Function::outputs_that_gradients_read(std::span<const TensorType> inputs) const {
  const auto backward =
      computations_->backward(inputs, std::vector<bool>(computations_->syntax().outputs.size(), true));
  const Computation& computation = backward->computation;
  std::vector<bool> is_output(computation.size());
  for (const TensorId output : computation.outputs) is_output[output] = true;
  const std::vector<bool> is_needed = find_needed(computation, is_output, backward->gradients);
  std::vector<bool> is_read;
  for (const TensorId output : computation.outputs)
    is_read.push_back(is_needed[output] && output >= inputs.size());
  return is_read;
}

}  // namespace pumice::tile
