#include "cpu/ports/assembler.h"

#include <map>

#include "base/check.h"
#include "base/log.h"
#include "cpu/ports/listing.h"
#include "cpu/ports/opcodes.h"

namespace pumice::cpu {
namespace {

using graph::Instruction;
using graph::kNoValue;
using graph::Op;
using graph::ValueId;
using simd::Code;
using simd::Step;

/// Keeps each value in the accumulator for as long as it can, and reads operands from where they lie.
class Assembler {
 public:
  Assembler(const TrackedPort& port, const Geometry& geometry) : port_(port), geometry_(geometry) {
    for (const Instruction& instruction : port.code) {
      Value value{arithmetic_type(instruction.type)};
      value.varies_by_lane = instruction.has_access() && lane_stride(instruction) != 0;
      for (const ValueId operand : instruction.operands) {
        if (operand == kNoValue) continue;
        ++values_[operand].uses_left;
        value.varies_by_lane |= values_[operand].varies_by_lane;
      }
      values_.push_back(value);
    }
  }

  Assembly finish() {
    for (const Instruction& instruction : port_.code) {
      translate(instruction);
      for (const ValueId operand : instruction.operands) use_up(operand);
      ++current_;
    }
    emit({Code::End});
    return std::move(assembly_);
  }

 private:
  struct Value {
    DType type;
    int uses_left = 0;
    bool varies_by_lane = false;
    /// Where it is in memory, if anywhere.
    std::optional<uint16_t> cursor;
    bool is_broadcast = false;
    bool is_temporary = false;
    bool fills_vectors = false;
  };

  void translate(const Instruction& instruction) {
    const auto [first, second, third] = instruction.operands;
    switch (instruction.op) {
      case Op::Constant: return fix(instruction, Anchor::Kind::Constant, Anchor::Kind::WideConstant);
      case Op::Argument: return fix(instruction, Anchor::Kind::Scalar, Anchor::Kind::WideScalar);
      case Op::Index: return call(at_track(instruction, simd::index_routine(instruction.type)));
      case Op::Read: return read(instruction);
      case Op::Write: return write(instruction);
      case Op::Cast: return cast(first, instruction.type);
      case Op::Random:
        return call({.operands = {spelled_out(first), stored(second), stored(third)},
                     .routine = simd::random_routine(values_[first].type)});
      case Op::Fault:
        return call_for_effect({.result = anchor({Anchor::Kind::FaultFlag}),
                                .operands = {dense(first), stored(second)},
                                .routine = simd::fault_routine()});
      case Op::Select:
        if (size_of(instruction.type) == 4) return select(first, second, third);
        return call({.operands = {dense(first), dense(second), dense(third)},
                     .routine = simd::operation_routine(Op::Select, instruction.type)});
      default: return operate(instruction.op, first, second);
    }
  }

  void fix(const Instruction& number, Anchor::Kind narrow, Anchor::Kind wide) {
    const bool is_wide = size_of(values_[current_].type) == 8;
    values_[current_].fills_vectors = is_wide;
    place(anchor({is_wide ? wide : narrow, number.immediate}), true);
  }

  void operate(Op op, ValueId first, ValueId second) {
    const Opcodes* const opcodes = find_opcodes(op, values_[first].type);
    if (opcodes == nullptr) {
      return call({.operands = {dense(first), second != kNoValue ? dense(second) : uint16_t{}},
                   .routine = simd::operation_routine(op, values_[first].type)});
    }
    if (second == kNoValue) return change(first, {opcodes->forward});
    if (opcodes->forward == Code::Multiply && first == second) return change(first, {Code::Square}, 2);
    const bool reverses = opcodes->reversed && held_ == second;
    if (reverses) std::swap(first, second);
    const uint16_t operand = stored(second);
    const Code code = reverses ? opcodes->reversed.value_or(Code::End) : opcodes->forward;
    change(first, {.code = code + int{values_[second].is_broadcast}, .operands = {operand}});
  }

  void select(ValueId condition, ValueId first, ValueId second) {
    const std::array<uint16_t, 3> operands{stored(first), stored(second)};
    const int variant = int{values_[first].is_broadcast} + 2 * int{values_[second].is_broadcast};
    change(condition, {.code = Code::Select + variant, .operands = operands});
  }

  void cast(ValueId source, DType to) {
    const DType from = values_[source].type;
    if (to == DType::Bool && size_of(from) == 4) {
      const Code code = from == DType::F32 ? Code::NotEqualBroadcast : Code::NotEqualIntegersBroadcast;
      return change(source, {.code = code, .operands = {anchor({Anchor::Kind::Constant, 0})}});
    }
    if (to == DType::BF16 && from == DType::F32) return change(source, {Code::RoundToBfloat16});
    if (to == DType::BF16) {
      cast(source, DType::F32);
      hold(current_);
      release(values_[current_]);
      return emit({Code::RoundToBfloat16});
    }
    if (to == DType::F32 && from == DType::I32) return change(source, {Code::IntegerToFloat});
    if (to == DType::I32 && from == DType::F32) return change(source, {Code::FloatToInteger});
    call({.operands = {dense(source)}, .routine = simd::cast_routine(from, to)});
  }

  void read(const Instruction& instruction) {
    const Track& track = port_.tracks[instruction.immediate];
    const int64_t stride = lane_stride(instruction);
    const auto cursor = static_cast<uint16_t>(instruction.immediate);
    if (const auto early = read_early_.extract(cursor)) return own(early.mapped());
    if (track.imaginary_part && stride == 2) return read_pair(instruction, *track.imaginary_part);
    if (!track.roams && track.type == arithmetic_type(track.type) && (stride == 0 || stride == 1)) {
      place(cursor, stride == 0);
      if (port_.urgent[cursor]) dense(current_);
    } else if (!track.roams && track.type == DType::BF16 && stride == 1) {
      load(current_, {.code = Code::LoadBfloat16, .operands = {cursor}});
    } else if (geometry_.transposes(track) && size_of(track.type) == 4) {
      load(current_, {.code = Code::LoadTransposed, .operands = {cursor}, .lane_stride = stride});
    } else {
      const Step step = at_track(instruction, simd::read_routine(track.type));
      size_of(track.type) == 4 && step.takes_runs() && !step.has_wide_shift ? load_runs(step) : call(step);
    }
  }

  void read_pair(const Instruction& real, size_t imaginary_part) {
    Step step = at_track(real, simd::pair_read_routine());
    step.operands[2] = take_temporary(DType::F32);
    read_early_[imaginary_part] = step.operands[2];
    call(step);
  }

  void load_runs(Step step) {
    step.code = Code::LoadRuns;
    if (step.guard == simd::Varies::Absent) step.operands[1] = anchor({Anchor::Kind::Constant, 1});
    if (step.shift == simd::Varies::Absent) step.operands[2] = anchor({Anchor::Kind::Constant, 0});
    load(current_, step);
  }

  void write(const Instruction& instruction) {
    const Track& track = port_.tracks[instruction.immediate];
    const auto cursor = static_cast<uint16_t>(instruction.immediate);
    if (real_part_ != nullptr && track.source == Track::Source::Use)
      return write_pair(*std::exchange(real_part_, nullptr), instruction);
    if (track.imaginary_part && lane_stride(instruction) == 2) {
      real_part_ = &instruction;
      ++values_[instruction.written()].uses_left;
      return;
    }
    if (!track.roams && lane_stride(instruction) == 1 &&
        (size_of(track.type) == 4 || track.type == DType::BF16)) {
      hold(instruction.written());
      return emit({.code = track.type == DType::BF16 ? Code::StoreBfloat16 : Code::Store, .result = cursor});
    }
    const uint16_t source = dense(instruction.written());
    Step step = at_track(instruction, simd::write_routine(track.type));
    step.result = cursor;
    step.operands[0] = source;
    call_for_effect(step);
  }

  void write_pair(const Instruction& real, const Instruction& imaginary) {
    Step step = at_track(real, simd::pair_write_routine());
    step.result = std::exchange(step.operands[0], dense(real.written()));
    step.operands[2] = dense(imaginary.written());
    call_for_effect(step);
    use_up(real.written());
  }

  Step at_track(const Instruction& access, Step::Routine routine) {
    Step step{.operands = {static_cast<uint16_t>(access.immediate)},
              .lane_stride = lane_stride(access),
              .routine = routine};
    const auto varies = [&](ValueId value) {
      return values_[value].varies_by_lane ? simd::Varies::ByLane : simd::Varies::ByVector;
    };
    if (access.guard() != kNoValue) {
      step.guard = varies(access.guard());
      step.operands[1] = stored(access.guard());
    }
    if (access.shift() != kNoValue) {
      step.shift = varies(access.shift());
      step.has_wide_shift = values_[access.shift()].type == DType::I64;
      step.operands[2] = stored(access.shift());
    }
    return step;
  }

  // What follows moves values between the accumulator and memory.

  /// Replaces `operand`, in the accumulator, with the current value, which takes it `uses` times.
  void change(ValueId operand, const Step& step, int uses = 1) {
    hold(operand);
    if (values_[operand].uses_left > uses) stored(operand);
    emit(step);
    held_ = current_;
  }

  void hold(ValueId value) {
    if (held_ == value) return;
    const Value& wanted = values_[value];
    load(value, {.code = Code::Load + int{wanted.is_broadcast}, .operands = {wanted.cursor.value_or(0)}});
  }

  void load(ValueId value, const Step& step) {
    vacate();
    emit(step);
    held_ = value;
  }

  void vacate() {
    if (held_ != kNoValue && values_[held_].uses_left > 0) stored(held_);
    held_ = kNoValue;
  }

  /// A cursor at `value`, which may be broadcast or in a tensor.
  uint16_t stored(ValueId value) {
    return values_[value].cursor ? values_[value].cursor.value_or(0) : dense(value);
  }

  /// A cursor at whole vectors of `value`.
  uint16_t dense(ValueId value) {
    return values_[value].fills_vectors ? values_[value].cursor.value_or(0) : spelled_out(value);
  }

  /// Likewise, and they lie side by side.
  uint16_t spelled_out(ValueId id) {
    Value& value = values_[id];
    if (value.is_temporary) return value.cursor.value_or(0);
    const uint16_t copy = take_temporary(value.type);
    if (size_of(value.type) == 4) {
      hold(id);
      emit({.code = Code::Spill, .result = copy});
    } else {
      call_for_effect({.result = copy,
                       .operands = {value.cursor.value_or(0)},
                       .lane_stride = value.is_broadcast ? 0 : 1,
                       .routine = simd::read_routine(value.type)});
    }
    value.cursor = copy;
    value.is_broadcast = false;
    value.is_temporary = true;
    return copy;
  }

  void call(Step step) {
    vacate();
    step.result = take_temporary(values_[current_].type);
    own(step.result);
    call_for_effect(step);
  }

  void own(uint16_t temporary) {
    place(temporary, false);
    values_[current_].is_temporary = true;
  }

  void call_for_effect(Step step) {
    vacate();
    step.code = Code::Call;
    emit(step);
  }

  void place(uint16_t cursor, bool is_broadcast) {
    values_[current_].cursor = cursor;
    values_[current_].is_broadcast = is_broadcast;
  }

  std::vector<uint16_t>& vacant(DType type) { return vacant_[size_of(type) / 8]; }

  uint16_t take_temporary(DType type) {
    if (vacant(type).empty()) return anchor({Anchor::Kind::Temporary, static_cast<uint64_t>(size_of(type))});
    const uint16_t cursor = vacant(type).back();
    vacant(type).pop_back();
    return cursor;
  }

  void use_up(ValueId value) {
    if (value != kNoValue && --values_[value].uses_left == 0) release(values_[value]);
  }

  void release(Value& value) {
    if (std::exchange(value.is_temporary, false)) vacant(value.type).push_back(value.cursor.value_or(0));
    value.cursor.reset();
  }

  uint16_t anchor(Anchor anchor) {
    assembly_.anchors.push_back(anchor);
    const size_t cursor = port_.tracks.size() + assembly_.anchors.size() - 1;
    invariant(cursor <= UINT16_MAX, "a port has fewer cursors than instructions");
    return static_cast<uint16_t>(cursor);
  }

  void emit(const Step& step) { assembly_.steps.push_back(step); }
  int64_t lane_stride(const Instruction& access) const {
    return port_.tracks[access.immediate].element_stride(geometry_.lane_dim);
  }

  const TrackedPort& port_;
  const Geometry& geometry_;
  std::vector<Value> values_;
  /// Temporaries of four-byte elements, and of eight.
  std::array<std::vector<uint16_t>, 2> vacant_;
  ValueId current_ = 0;
  ValueId held_ = kNoValue;
  /// A write that waits for the one of its imaginary part.
  const Instruction* real_part_ = nullptr;
  /// For the track of an imaginary part that was read with its real one, the temporary that holds it.
  std::map<size_t, uint16_t> read_early_;
  Assembly assembly_;
};

}  // namespace

Assembly assemble(const TrackedPort& port, const Geometry& geometry) {
  Assembly assembly = Assembler(port, geometry).finish();
  if (debugging(DebugLevel::Source)) notify("a port's steps:{}", list_steps(assembly, port.tracks));
  return assembly;
}

}  // namespace pumice::cpu
