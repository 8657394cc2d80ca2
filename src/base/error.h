#pragma once

#include <stdexcept>

namespace pumice {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The caller's mistake. Nothing was queued.
struct InvalidArgument : Error {
  using Error::Error;
};

/// A valid request that no kernel serves on this device. Nothing was queued, so the caller may
/// compute the result elsewhere.
struct Unsupported : Error {
  using Error::Error;
};

/// A kernel met an index, or another value, outside its range. Raised by the next synchronisation.
struct BadIndex : Error {
  using Error::Error;
};

struct OutOfMemory : Error {
  using Error::Error;
};

/// The driver is missing, or it failed.
struct DeviceError : Error {
  using Error::Error;
};

/// The embedding program ended a wait; see interruption.h. The work goes on, and nothing is lost.
struct Interrupted : Error {
  using Error::Error;
};

/// A bug in Pumice.
struct InternalError : Error {
  using Error::Error;
};

}  // namespace pumice
