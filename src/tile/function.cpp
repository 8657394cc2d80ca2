#include "tile/function.h"

#include <mutex>

#include "base/check.h"
#include "base/lru_cache.h"
#include "tile/lowering.h"

namespace pumice::tile {
namespace {

using graph::View;

constexpr size_t kProgramsKept = 64;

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

Places places_for(const Program& program, std::span<const View> inputs) {
  Places places(inputs.begin(), inputs.end());
  places.resize(program.size());
  return places;
}

}  // namespace

/// The source, and its programs for the input types that were last seen.
class Function::Programs {
 public:
  explicit Programs(std::string_view text) : source_(text), syntax_(parse(source_)) {
    check(source_, syntax_);
  }

  const syntax::Function& syntax() const { return syntax_; }

  std::shared_ptr<const Program> forward(std::span<const TensorType> inputs) {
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
  LruCache<Program> forward_{kProgramsKept};
  LruCache<Differentiated> backward_{kProgramsKept};
};

std::vector<TensorType> types_of(std::span<const View> tensors) {
  std::vector<TensorType> types;
  for (const View& tensor : tensors) {
    const bool is_integer = !tensor.storage && tensor.rank() == 0;
    types.push_back({tensor.dtype, tensor.shape, is_integer ? std::optional(tensor.offset) : std::nullopt});
  }
  return types;
}

Function::Function(std::string_view source) : programs_(std::make_shared<Programs>(source)) {}

std::vector<std::string> Function::input_names() const {
  std::vector<std::string> names;
  for (const syntax::Input& input : programs_->syntax().inputs) names.push_back(input.name.text);
  return names;
}

std::vector<std::string> Function::output_names() const {
  std::vector<std::string> names;
  for (const syntax::Name& output : programs_->syntax().outputs) names.push_back(output.text);
  return names;
}

std::vector<TensorType> Function::output_types(std::span<const TensorType> inputs) const {
  const auto program = programs_->forward(inputs);
  std::vector<TensorType> types;
  for (const TensorId output : program->outputs) types.push_back(program->type_of(output));
  return types;
}

std::vector<View> Function::operator()(runtime::Stream& stream, std::span<const View> inputs) const {
  std::vector<View> outputs;
  for (const TensorType& type : output_types(types_of(inputs))) {
    outputs.push_back(ops::empty(stream, type.dtype, type.shape));
  }
  run(stream, inputs, outputs);
  return outputs;
}

void Function::run(runtime::Stream& stream, std::span<const View> inputs,
                   std::span<const View> outputs) const {
  const auto program = programs_->forward(types_of(inputs));
  require_count("outputs", outputs.size(), program->outputs.size());
  std::vector<Target> targets;
  for (size_t number = 0; number < outputs.size(); ++number) {
    const TensorId tensor = program->outputs[number];
    require_type("the output", programs_->syntax().outputs[number].text, outputs[number],
                 program->type_of(tensor));
    targets.push_back({tensor, outputs[number]});
  }
  execute(stream, *program, places_for(*program, inputs), targets);
}

void Function::differentiate(runtime::Stream& stream, std::span<const View> inputs,
                             const Gradients& gradients) const {
  const syntax::Function& syntax = programs_->syntax();
  const Places seeds = one_for_each("gradients of outputs", gradients.of_outputs, syntax.outputs.size());
  const Places outputs = one_for_each("outputs", gradients.outputs, syntax.outputs.size());
  const Places wanted = one_for_each("gradients of inputs", gradients.of_inputs, syntax.inputs.size());
  std::vector<bool> is_seeded;
  for (const std::optional<View>& seed : seeds) is_seeded.push_back(seed.has_value());
  const auto backward = programs_->backward(types_of(inputs), is_seeded);
  const Program& program = backward->program;

  Places known = places_for(program, inputs);
  const auto supply = [&](std::string_view role, size_t output, std::optional<TensorId> tensor,
                          const Places& views) {
    const std::optional<View>& view = views[output];
    if (!tensor || !view) return;
    require_type(role, syntax.outputs[output].text, *view, program.type_of(*tensor));
    known[*tensor] = view;
  };
  for (size_t output = 0; output < seeds.size(); ++output) {
    supply("the gradient of", output, backward->seeds[output], seeds);
    supply("the output", output, program.outputs[output], outputs);
  }
  std::vector<Target> targets;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const std::optional<View>& place = wanted[input];
    if (!place) continue;
    require_type("the gradient of", syntax.inputs[input].name.text, *place, program.type_of(input));
    targets.push_back({backward->gradients[input], *place});
  }
  execute(stream, program, std::move(known), targets);
}

std::vector<bool> Function::outputs_that_gradients_read(std::span<const TensorType> inputs) const {
  const auto backward =
      programs_->backward(inputs, std::vector<bool>(programs_->syntax().outputs.size(), true));
  const Program& program = backward->program;
  std::vector<bool> is_output(program.size());
  for (const TensorId output : program.outputs) is_output[output] = true;
  const std::vector<bool> is_needed = find_needed(program, is_output, backward->gradients);
  std::vector<bool> is_read;
  for (const TensorId output : program.outputs)
    is_read.push_back(is_needed[output] && output >= inputs.size());
  return is_read;
}

std::vector<std::string> Function::glsl(runtime::Stream& stream, std::span<const View> inputs) const {
  const auto sources = std::make_shared<std::vector<std::string>>();
  const auto list_into = [&](const std::shared_ptr<std::vector<std::string>>& listing) {
    auto tuning = stream.tuning();
    tuning.listing = listing;
    stream.set_tuning(std::move(tuning));
  };
  list_into(sources);
  try {
    // Held while the work is planned, which would otherwise drop it.
    const std::vector<View> outputs = (*this)(stream, inputs);
    list_into(nullptr);
  } catch (const Error&) {
    list_into(nullptr);
    throw;
  }
  return *sources;
}

}  // namespace pumice::tile
