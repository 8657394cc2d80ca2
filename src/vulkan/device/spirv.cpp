#include "vulkan/device/spirv.h"

#include <array>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace pumice::vulkan {
namespace {

using Id = uint32_t;
using Words = std::span<const uint32_t>;

// The numbers are those of the SPIR-V specification.
enum class Opcode : uint8_t {
  Name = 5,
  ExtInstImport = 11,
  ExtInst = 12,
  EntryPoint = 15,
  ExecutionMode = 16,
  Capability = 17,
  TypeFloat = 22,
  TypeVector = 23,
  Load = 61,
  Decorate = 71,
  CompositeConstruct = 80,
  FNegate = 127,
  FAdd = 129,
  FSub = 131,
  FMul = 133,
};
constexpr uint32_t kNoContraction = 42;
constexpr uint32_t kFma = 50;
constexpr size_t kHeaderWords = 5;
constexpr size_t kBoundWord = 3;

struct Instruction {
  bool is(Opcode opcode) const { return (words[0] & 0xffffU) == static_cast<uint32_t>(opcode); }
  uint32_t operand(size_t number) const { return words[number + 1]; }

  Words words;
};

template <class Visit>
void for_each_instruction(Words spirv, Visit visit) {
  for (Words rest = spirv.subspan(kHeaderWords); !rest.empty(); rest = rest.subspan(rest[0] >> 16U))
    visit(Instruction{rest.first(rest[0] >> 16U)});
}

/// Builds a module that has the header of another.
class ModuleWriter {
 public:
  explicit ModuleWriter(Words original) : words_(original.begin(), original.begin() + kHeaderWords) {}

  void keep(Instruction instruction) {
    words_.insert(words_.end(), instruction.words.begin(), instruction.words.end());
  }
  void add(Opcode opcode, std::initializer_list<uint32_t> operands, Words more = {}) {
    const auto length = static_cast<uint32_t>(1 + operands.size() + more.size());
    words_.push_back(length << 16U | static_cast<uint32_t>(opcode));
    words_.insert(words_.end(), operands);
    words_.insert(words_.end(), more.begin(), more.end());
  }
  /// Adds an instruction that makes a new value.
  Id compute(Opcode opcode, Id type, Words operands) {
    const Id result = words_[kBoundWord]++;
    add(opcode, {type, result}, operands);
    return result;
  }
  std::vector<uint32_t> finish() { return std::move(words_); }

 private:
  std::vector<uint32_t> words_;
};

/// glslang can declare each of these for one width only.
std::vector<uint32_t> with_float_controls(Words spirv, const Traits& device) {
  struct Control {
    uint32_t capability;
    uint32_t mode;
    FloatWidths widths;
  };
  // DenormPreserve, SignedZeroInfNanPreserve and RoundingModeRTE.
  const Control controls[] = {{4464, 4459, device.keeps_subnormals},
                              {4466, 4461, device.keeps_nan},
                              {4467, 4462, device.rounds_to_even}};

  ModuleWriter out(spirv);
  for (const Control& control : controls) {
    if (control.widths != 0) out.add(Opcode::Capability, {control.capability});
  }
  for_each_instruction(spirv, [&](Instruction instruction) {
    out.keep(instruction);
    if (!instruction.is(Opcode::EntryPoint)) return;
    for (const Control& control : controls) {
      for (const uint32_t width : {16U, 32U, 64U}) {
        if ((control.widths & width) != 0)
          out.add(Opcode::ExecutionMode, {instruction.operand(1), control.mode, width});
      }
    }
  });
  return out.finish();
}

/// Spells each precise float32 a + b as fma(a, 1, b), and a × b as fma(a, b, -0). The constants are
/// main.glsl's variables, whose values no compiler knows, so it can neither merge nor reorder the steps.
class FmaSpeller {
 public:
  explicit FmaSpeller(Words spirv) : out_(spirv) {
    for_each_instruction(spirv, [&](Instruction instruction) {
      note(instruction);
      if (is_precise_arithmetic(instruction)) return respell(instruction);
      out_.keep(instruction);
    });
  }

  std::vector<uint32_t> finish() { return out_.finish(); }

 private:
  void note(Instruction instruction) {
    if (instruction.is(Opcode::ExtInstImport)) {
      library_ = instruction.operand(0);
    } else if (instruction.is(Opcode::Name)) {
      named_[reinterpret_cast<const char*>(&instruction.words[2])] = instruction.operand(0);
    } else if (instruction.is(Opcode::Decorate) && instruction.operand(1) == kNoContraction) {
      precise_.insert(instruction.operand(0));
    } else if (instruction.is(Opcode::TypeFloat) && instruction.operand(1) == 32) {
      float_ = instruction.operand(0);
      lanes_[float_] = 1;
    } else if (instruction.is(Opcode::TypeVector) && instruction.operand(1) == float_) {
      lanes_[instruction.operand(0)] = instruction.operand(2);
    }
  }

  bool is_precise_arithmetic(Instruction instruction) const {
    return (instruction.is(Opcode::FAdd) || instruction.is(Opcode::FSub) || instruction.is(Opcode::FMul)) &&
           lanes_.contains(instruction.operand(0)) && precise_.contains(instruction.operand(1));
  }

  void respell(Instruction instruction) {
    const Id type = instruction.operand(0);
    const Id a = instruction.operand(2);
    Id b = instruction.operand(3);
    if (instruction.is(Opcode::FSub)) b = out_.compute(Opcode::FNegate, type, std::array{b});
    const std::array operands = instruction.is(Opcode::FMul)
                                    ? std::array{a, b, load("hidden_negative_zero", type)}
                                    : std::array{a, load("hidden_one", type), b};
    out_.add(Opcode::ExtInst, {type, instruction.operand(1), library_, kFma}, operands);
  }

  Id load(std::string_view variable, Id type) {
    const Id scalar = out_.compute(Opcode::Load, float_, std::array{named_.at(variable)});
    if (type == float_) return scalar;
    return out_.compute(Opcode::CompositeConstruct, type, std::vector<Id>(lanes_.at(type), scalar));
  }

  ModuleWriter out_;
  Id library_ = 0;
  Id float_ = 0;
  /// Of float32 and its vectors.
  std::unordered_map<Id, uint32_t> lanes_;
  std::unordered_map<std::string_view, Id> named_;
  std::unordered_set<Id> precise_;
};

}  // namespace

std::vector<uint32_t> adapt_spirv(Words spirv, const Traits& device) {
  if (!device.has_slow_helpers) return with_float_controls(spirv, device);
  return with_float_controls(FmaSpeller(spirv).finish(), device);
}

}  // namespace pumice::vulkan
