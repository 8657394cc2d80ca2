#pragma once

#include <c10/core/Device.h>

namespace pumice::pytorch {

// A device's autograd thread frees a backward pass after `backward` has returned, which needs the GIL. If
// Python is shutting down by then, the process aborts.

/// Remembers `device`, if this thread is running a backward pass.
void note_autograd_thread(c10::DeviceIndex device);

/// Returns once those devices' threads have freed their passes. Call at exit, without the GIL.
void wait_for_autograd_threads();

}  // namespace pumice::pytorch
