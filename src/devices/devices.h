#pragma once

#include <span>

#include "devices/adapters.h"
#include "runtime/stream.h"

namespace pumice::devices {

// The devices that this process uses, numbered from 0: those that PUMICE_DEVICE chooses, each under
// every profile in PUMICE_EMULATE. All of these are thread-safe.

/// Opens none of them. Empty only if there is no driver to emulate with. Throws InvalidArgument for a bad
/// setting.
std::span<const AdapterRef> in_use();

/// Opens the device at first use. Throws DeviceError, saying what to install, if there is none at all,
/// and InvalidArgument, listing the devices, for an index past the last.
runtime::Stream& stream(int index);

/// A stream of the caller's own, with the settings and the tuning that the others have.
std::unique_ptr<runtime::Stream> make_stream(const backend::Adapter& adapter);

/// Null if the device has not been opened.
runtime::Stream* open_stream(int index);
bool is_any_open();

/// Whether this is a child of a process that had listed its devices. The CPU survives that. Vulkan does not,
/// and then no device can be used.
bool is_forked();
bool is_in_bad_fork();
void require_unforked();

/// Ends the window on every open device, without waiting.
void submit_all();

/// Waits for running work, which must not outlive the driver. Call before the process exits.
void drain_all();

}  // namespace pumice::devices
