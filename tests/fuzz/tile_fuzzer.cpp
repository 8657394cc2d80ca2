// libFuzzer's entry for all of Tile that needs no device: the parser, the checker, the solver and the
// gradients.
// `./dev fuzz` runs it. Anything but a clear refusal is a finding.

#include "tile/computation.h"

namespace {

using namespace pumice;

/// Inputs that fit the function's heading. Each name's first letter picks its size or its dtype.
std::vector<tile::TensorType> inputs_for(const tile::syntax::Function& function) {
  constexpr int64_t kSizes[] = {0, 1, 2, 3, 4, 5, 7, 8, 12, 64, 1000, 65537, int64_t{1} << 31};
  const auto letter = [](const tile::syntax::Name& name) { return static_cast<size_t>(name.text[0] - 'A'); };
  std::vector<tile::TensorType> types;
  for (const auto& [name, dimensions] : function.inputs) {
    tile::TensorType& type = types.emplace_back();
    if (letter(name) >= 'Q' - 'A') type.dtype = static_cast<DType>(letter(name) % kDTypes.size());
    if (!dimensions) continue;
    for (const tile::syntax::Name& dimension : *dimensions) {
      type.shape.push_back(kSizes[letter(dimension) % std::size(kSizes)]);
    }
  }
  return types;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tile::Computation computation;
  try {
    const tile::Source source({reinterpret_cast<const char*>(data), size});
    const tile::syntax::Function function = tile::parse(source);
    tile::check(source, function);
    computation = tile::bind(source, function, inputs_for(function));
  } catch (const tile::SourceError&) {
    return 0;
  }
  try {
    tile::differentiate(computation, std::vector<bool>(computation.outputs.size(), true));
  } catch (const InvalidArgument&) {
    // A gradient may pass a limit that its function is just inside.
    return 0;
  }
  return 0;
}
