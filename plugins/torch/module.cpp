// pumice._torch. Loading it registers the device and its kernels. It binds only what `torch.accelerator`
// does not already reach.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "device/autograd_threads.h"
#include "device/generator.h"
#include "dispatch/fallback.h"

namespace {

using namespace pumice::pytorch;

std::pair<uint64_t, uint64_t> generator_state(c10::DeviceIndex device) {
  at::Generator generator = default_generator(device);
  const std::scoped_lock lock(generator.mutex());
  return {generator.current_seed(), generator.get_offset()};
}

void set_generator_state(c10::DeviceIndex device, uint64_t seed, uint64_t offset) {
  at::Generator generator = default_generator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(seed);
  generator.set_offset(offset);
}

}  // namespace

NB_MODULE(_torch, module) {
  module.def("generator_state", generator_state);
  module.def("set_generator_state", set_generator_state);
  module.def("seed_all", seed_all);
  module.def("fallback_counts", fallback_counts);
  module.def("wait_for_autograd_threads", wait_for_autograd_threads,
             nanobind::call_guard<nanobind::gil_scoped_release>());
}
