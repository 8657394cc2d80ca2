#include "vulkan/kernels/link.h"

#include <fmt/format.h>

#include <cstring>

#include "graph/faults.h"
#include "vulkan/kernels/common/kernel_writer.h"

namespace pumice::vulkan {
namespace {

/// Every push block starts with the argument buffer's address and the range of groups.
constexpr size_t kHeaderWords = 4;

using Arguments = std::vector<const Argument*>;

/// Widest first, so that no layout rule adds padding between them.
Arguments packed(std::span<const Argument> unpacked, Arguments others = {}) {
  for (const Argument& argument : unpacked) others.push_back(&argument);
  std::ranges::stable_sort(others, std::greater(), &Argument::bytes);
  return others;
}

/// Those that main.glsl itself reads.
std::vector<Argument> launch_arguments(size_t batch_size, const Traits& device) {
  std::vector<Argument> arguments;
  if (batch_size > 1) arguments.push_back({"batch_size", "uint", 4, Literal{batch_size}});
  if (device.cuts_loops) arguments.push_back({"loop_fault_flag", "uint64_t", 8, FaultFlagAddress{}});
  return arguments;
}

size_t count_that_fit_in_push_constants(const Arguments& arguments, std::span<const Argument> beside) {
  size_t words = kHeaderWords;
  for (const Argument& argument : beside) words += argument.bytes / 4;
  const auto overflows = [&](const Argument* next) {
    return (words += next->bytes / 4) > kPushConstantWords;
  };
  return std::ranges::find_if(arguments, overflows) - arguments.begin();
}

/// `first_use` is the number, in the batch, of the first use of the argument's dispatch.
Launch::Patch patch_for(size_t word, const Argument& argument, size_t first_use) {
  using Source = Launch::Patch::Source;
  const auto bytes = static_cast<size_t>(argument.bytes);
  if (const auto* address = std::get_if<Address>(&argument.binding))
    return {word, bytes, Source::Use, first_use + address->use};
  if (const auto* scalar = std::get_if<WindowScalar>(&argument.binding))
    return {word, bytes, Source::Scalar, scalar->index};
  return {word, bytes, Source::FaultFlag, 0};
}

void append_values(Launch& launch, std::span<const Argument* const> arguments, size_t first_use = 0) {
  for (const Argument* argument : arguments) {
    const size_t word = launch.words.size();
    launch.words.resize(word + argument->bytes / 4);
    if (const auto* literal = std::get_if<Literal>(&argument->binding)) {
      std::memcpy(&launch.words[word], &literal->value, argument->bytes);
    } else {
      launch.patches.push_back(patch_for(word, *argument, first_use));
    }
  }
}

void pad_to_eight_bytes(Launch& launch) {
  if ((launch.words.size() - launch.pushed_words) % 2 != 0) launch.words.push_back(0);
}

std::string members(std::span<const Argument* const> arguments) {
  std::string glsl;
  for (const Argument* argument : arguments)
    glsl += fmt::format(" {} {};", argument->glsl_type, argument->name);
  return glsl;
}

std::string fetches(std::span<const Argument* const> arguments, std::string_view from) {
  std::string glsl;
  for (const Argument* argument : arguments)
    glsl += fmt::format(" args.{0} = {1}.{0};", argument->name, from);
  return glsl;
}

void include_library(KernelWriter& head, const Traits& device, bool has_doubles) {
  head.include("common/prelude.glsl");
  if (device.imitates_rough_division || device.imitates_unfused_fma) {
    head.define("IMITATES_ROUGH_DIVISION", device.imitates_rough_division);
    head.define("IMITATES_UNFUSED_FMA", device.imitates_unfused_fma);
    head.include("common/imitation.glsl");
  }
  head.include("common/memory.glsl");
  head.include("common/narrow_floats.glsl");
  head.include("common/arithmetic.glsl", "float");
  head.include("common/maths.glsl");
  if (!has_doubles) return;
  head.include("common/arithmetic.glsl", "double");
  head.include("common/maths64.glsl");
}

}  // namespace

Linked link(std::span<const Dispatch* const> batch, const Traits& device) {
  const Dispatch& first = *batch.front();
  const bool batched = batch.size() > 1;
  const std::vector<Argument> own = launch_arguments(batch.size(), device);
  const Arguments arguments = packed(first.arguments);
  const size_t pushed_count = batched ? 0 : count_that_fit_in_push_constants(arguments, own);
  const auto pushed = std::span(arguments).first(pushed_count);
  const auto buffered = std::span(arguments).subspan(pushed_count);
  const Arguments push_block = packed(own, {pushed.begin(), pushed.end()});

  Launch launch;
  launch.words.resize(kHeaderWords);
  append_values(launch, push_block);
  launch.pushed_words = launch.words.size();

  // A batch's buffer has a row for each member: its first group, then its arguments.
  size_t first_use = 0;
  for (const Dispatch* member : batch) {
    if (batched) launch.words.insert(launch.words.end(), {static_cast<uint32_t>(launch.groups), 0});
    const Arguments row = packed(member->arguments);
    append_values(launch, std::span(row).subspan(pushed_count), first_use);
    pad_to_eight_bytes(launch);
    launch.groups += member->groups;
    first_use += member->uses.size();
  }

  KernelWriter head(first.family);
  head.line("#version 460");
  head.define("DIVIDES_EXACTLY", device.divides_exactly);
  head.define("SLOW_HELPERS", device.has_slow_helpers);
  head.define("STORAGE_8BIT", device.storage_8bit);
  head.define("STORAGE_16BIT", device.storage_16bit);
  head.define("CONVERTS_FLOAT16", device.converts_float16);
  if (device.cuts_loops) head.define("LOOP_WAS_CUT", fmt::format("{}u", graph::kLoopWasCut));
  head.define("BATCHED", batched);
  head.define(
      "ROW_BYTES",
      batched ? 4 * static_cast<int64_t>((launch.words.size() - launch.pushed_words) / batch.size()) : 0);
  head.define("PUSHED_ARGUMENTS", members(push_block));
  if (!buffered.empty()) head.define("BUFFERED_ARGUMENTS", members(buffered));
  head.define("FETCH_ARGUMENTS", fetches(pushed, "pushed") + fetches(buffered, "row"));
  include_library(head, device, first.body.find("double") != std::string::npos);
  head.line("struct Arguments {{{} }} args;", members(arguments));
  std::string source =
      head.finish(launch.groups).body + first.body + std::string(glsl_file("common/main.glsl"));
  return {std::move(source), std::move(launch)};
}

}  // namespace pumice::vulkan
