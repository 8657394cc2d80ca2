#include "device/autograd_threads.h"

#include <torch/csrc/autograd/graph_task.h>

#include "bridge.h"
#include "devices/devices.h"

namespace pumice::pytorch {
namespace {

std::array<std::atomic<bool>, std::numeric_limits<c10::DeviceIndex>::max() + 1> has_run_backward;

}  // namespace

void note_autograd_thread(c10::DeviceIndex device) {
  if (torch::autograd::get_current_graph_task_id() >= 0) has_run_backward.at(device) = true;
}

void wait_for_autograd_threads() {
  // This also sends passes to the devices' threads again.
  const c10::InferenceMode differentiable(false);
  for (size_t device = 0; device < has_run_backward.size() && !devices::is_forked(); ++device) {
    if (!has_run_backward[device]) continue;
    // The thread takes passes in order, and this one holds nothing of Python's.
    const at::TensorOptions options = at::Device(kDeviceType, static_cast<c10::DeviceIndex>(device));
    at::empty({0}, options).requires_grad_().backward(at::empty({0}, options));
  }
}

}  // namespace pumice::pytorch
