#include "cpu/ports/listing.h"

#include <fmt/format.h>

namespace pumice::cpu {
namespace {

struct Spelling {
  std::string_view name;
  size_t operands = 0;
  bool has_result = false;
};

Spelling spelling_of(simd::Code code) {
  using enum simd::Code;
  switch (code) {
#define PUMICE_SPELLINGS(name) \
  case name:                   \
  case name##Broadcast: return {#name, 1};
    PUMICE_BINARY_STEPS(PUMICE_SPELLINGS)
#undef PUMICE_SPELLINGS
    case Select:
    case SelectBroadcastFirst:
    case SelectBroadcastSecond:
    case SelectBroadcastBoth: return {"Select", 2};
    case Negate: return {"Negate"};
    case Absolute: return {"Absolute"};
    case Square: return {"Square"};
    case Sqrt: return {"Sqrt"};
    case Floor: return {"Floor"};
    case Ceil: return {"Ceil"};
    case Round: return {"Round"};
    case Truncate: return {"Truncate"};
    case IntegerToFloat: return {"IntegerToFloat"};
    case FloatToInteger: return {"FloatToInteger"};
    case RoundToBfloat16: return {"RoundToBfloat16"};
    case LoadBfloat16: return {"LoadBfloat16", 1};
    case LoadTransposed: return {"LoadTransposed", 1};
    case LoadRuns: return {"LoadRuns", 3};
    case Store: return {"Store", 0, true};
    case Spill: return {"Spill", 0, true};
    case StoreBfloat16: return {"StoreBfloat16", 0, true};
    // Only its routine knows whether it takes more operands.
    case Call: return {"Call", 1, true};
    case End: break;
  }
  return {"End"};
}

std::string cursor_name(const Track& track) {
  if (track.source == Track::Source::Index) return "index";
  return fmt::format("{} {}", track.source == Track::Source::Use ? "tensor" : "buffer", track.number);
}

std::string cursor_name(const Anchor& anchor, size_t number) {
  using enum Anchor::Kind;
  if (anchor.kind == Constant || anchor.kind == WideConstant) return fmt::format("bits {:#x}", anchor.value);
  if (anchor.kind == Scalar || anchor.kind == WideScalar) return fmt::format("scalar {}", anchor.value);
  return anchor.kind == FaultFlag ? "fault flag" : fmt::format("temporary {}", number);
}

}  // namespace

std::string list_steps(const Assembly& assembly, std::span<const Track> tracks) {
  const auto name = [&](size_t cursor) {
    if (cursor < tracks.size()) return cursor_name(tracks[cursor]);
    return cursor_name(assembly.anchors[cursor - tracks.size()], cursor - tracks.size());
  };
  std::string lines;
  for (const simd::Step& step : assembly.steps) {
    const Spelling spelling = spelling_of(step.code);
    lines += fmt::format("\n  {}", spelling.name);
    for (size_t at = 0; at < spelling.operands; ++at)
      lines += (at > 0 ? ", " : " ") + name(step.operands[at]);
    if (spelling.has_result) lines += " to " + name(step.result);
  }
  return lines;
}

}  // namespace pumice::cpu
