#include "kernels/link.h"

#include <fmt/format.h>

#include "device/device.h"
#include "kernels/common/kernel_writer.h"

namespace pumice::kernels {
namespace {

/// The most that Vulkan promises for an axis of the grid.
constexpr int64_t kMaxGridSide = 65535;
/// Every push block starts with the argument buffer's address, the group count and the batch's size.
constexpr size_t kHeaderWords = 4;

using Arguments = std::vector<const Argument*>;

/// Widest first, so that no layout rule adds padding between them.
Arguments packed(const Dispatch& dispatch) {
  Arguments arguments;
  for (const Argument& argument : dispatch.arguments) arguments.push_back(&argument);
  std::ranges::stable_sort(arguments, std::greater(), &Argument::bytes);
  return arguments;
}

size_t count_that_fit_in_push_constants(const Arguments& arguments) {
  size_t words = kHeaderWords;
  const auto overflows = [&](const Argument* next) {
    return (words += next->bytes / 4) > device::kPushConstantWords;
  };
  return std::ranges::find_if(arguments, overflows) - arguments.begin();
}

void append_values(Launch& launch, std::span<const Argument* const> arguments) {
  for (const Argument* argument : arguments) {
    if (const auto* literal = std::get_if<Literal>(&argument->binding)) {
      launch.words.push_back(literal->value);
    } else {
      launch.patches.push_back({launch.words.size(), argument->bytes, argument->binding});
      launch.words.resize(launch.words.size() + argument->bytes / 4);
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

}  // namespace

Launch link(std::span<const Dispatch* const> batch, const device::Capabilities& device) {
  const Dispatch& first = *batch.front();
  const bool batched = batch.size() > 1;
  const Arguments arguments = packed(first);
  const size_t pushed_count = batched ? 0 : count_that_fit_in_push_constants(arguments);
  const auto pushed = std::span(arguments).first(pushed_count);
  const auto buffered = std::span(arguments).subspan(pushed_count);

  Launch launch;
  launch.words.resize(kHeaderWords);
  append_values(launch, pushed);
  launch.pushed_words = launch.words.size();

  // A batch's buffer has a row for each member: its first group, then its arguments.
  int64_t groups = 0;
  for (const Dispatch* member : batch) {
    if (batched) launch.words.insert(launch.words.end(), {static_cast<uint32_t>(groups), 0});
    const Arguments own = packed(*member);
    append_values(launch, std::span(own).subspan(pushed_count));
    pad_to_eight_bytes(launch);
    groups += member->groups;
  }
  launch.words[2] = static_cast<uint32_t>(groups);
  launch.words[3] = static_cast<uint32_t>(batch.size());
  const int64_t height = ceil_div(groups, kMaxGridSide);
  launch.grid = {static_cast<uint32_t>(ceil_div(groups, height)), static_cast<uint32_t>(height)};

  KernelWriter head(first.family);
  head.line("#version 460");
  head.define("KEEP_NAN", device.keeps_nan);
  head.define("STORAGE_8BIT", device.storage_8bit);
  head.define("STORAGE_16BIT", device.storage_16bit);
  head.define("BATCHED", batched);
  head.define("ROW_BYTES",
              batched ? 4 * static_cast<int64_t>((launch.words.size() - kHeaderWords) / batch.size()) : 0);
  head.define("PUSHED_ARGUMENTS", members(pushed));
  if (!buffered.empty()) head.define("BUFFERED_ARGUMENTS", members(buffered));
  head.define("FETCH_ARGUMENTS", fetches(pushed, "pushed") + fetches(buffered, "row"));
  for (const char* file : {"common/prelude.glsl", "common/memory.glsl", "common/maths.glsl"})
    head.include(file);
  if (first.body.find("double") != std::string::npos) head.include("common/maths64.glsl");
  head.line("struct Arguments {{{} }} args;", members(arguments));
  launch.source = head.finish(groups).body + first.body + std::string(glsl_file("common/main.glsl"));
  return launch;
}

}  // namespace pumice::kernels
