#include "dispatch/fallback.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/native/CPUFallback.h>

#include <mutex>

#include "base/counters.h"
#include "base/digest.h"
#include "base/settings.h"
#include "device/generator.h"
#include "dispatch/registry.h"

namespace pumice::pytorch {
namespace {

std::mutex counts_mutex;
std::map<std::string, int64_t> counts;

bool is_first_time(const std::string& operation) {
  const std::scoped_lock lock(counts_mutex);
  return ++counts[operation] == 1;
}

/// Gives a random operation a CPU generator that the device's generator has seeded, so that seeding the
/// device, or saving its state, still decides the result.
void substitute_generator(const c10::FunctionSchema& schema, std::span<c10::IValue> arguments) {
  const std::optional<int> index = schema.argumentIndexWithName("generator");
  if (!index) return;
  const ops::Draw draw = next_draw(arguments[*index].toOptional<at::Generator>());
  arguments[*index] = at::detail::createCPUGenerator(Digest::of(c10::str(draw.seed, ' ', draw.offset)).low);
}

void run_missing_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::DeviceGuard guard(
      common_device(op.schema(), torch::jit::last(*stack, op.schema().arguments().size())));
  run_on_cpu(op, stack, "it has no kernel");
}

}  // namespace

void note_fallback(const std::string& operation, std::string_view reason) {
  TORCH_CHECK_NOT_IMPLEMENTED(!settings().strict, operation, " cannot run on the Pumice device, because ",
                              reason, ", and PUMICE_STRICT=1 forbids running it on the CPU");
  ++counters().fallbacks;
  if (is_first_time(operation)) {
    TORCH_WARN(operation, " runs on the CPU instead of the Pumice device, which is slow, because ", reason,
               ". PUMICE_STRICT=1 makes this an error.");
  }
}

std::map<std::string, int64_t> fallback_counts() {
  const std::scoped_lock lock(counts_mutex);
  return counts;
}

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack, std::string_view reason,
                c10::DispatchKey kernel) {
  note_fallback(c10::toString(op.operator_name()), reason);
  substitute_generator(op.schema(), std::span(*stack).last(op.schema().arguments().size()));
  // A view made on the CPU would not share the device's memory.
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true, kernel);
  // It puts results on the first argument's device, even if that is a CPU scalar.
  for (c10::IValue& result : std::span(*stack).last(op.schema().returns().size())) {
    if (result.isTensor() && result.toTensor().defined() && result.toTensor().is_cpu()) {
      result = result.toTensor().to(at::Device(kDeviceType));
    }
  }
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&run_missing_kernel>());
}

}  // namespace pumice::pytorch
