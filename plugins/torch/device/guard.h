#pragma once

#include <c10/core/Device.h>

namespace pumice::pytorch {

/// Each thread has its own.
c10::DeviceIndex current_device();

/// Zero with no driver, and with a bad setting, which first use then reports.
c10::DeviceIndex device_count() noexcept;

}  // namespace pumice::pytorch
