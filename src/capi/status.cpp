#include "capi/status.h"

#include <array>

namespace pumice::capi {
namespace {

/// Of a fixed size, so that reporting a lack of memory needs none.
thread_local std::array<char, 2048> last_error{};

pumice_status report(pumice_status status, const char* message) {
  *fmt::format_to_n(last_error.data(), last_error.size() - 1, "{}", message).out = '\0';
  return status;
}

}  // namespace

pumice_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Unsupported& error) {
    return report(PUMICE_UNSUPPORTED, error.what());
  } catch (const BadIndex& error) {
    return report(PUMICE_BAD_INDEX, error.what());
  } catch (const InvalidArgument& error) {
    return report(PUMICE_INVALID_ARGUMENT, error.what());
  } catch (const OutOfMemory& error) {
    return report(PUMICE_OUT_OF_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return report(PUMICE_OUT_OF_MEMORY, "the host ran out of memory");
  } catch (const DeviceError& error) {
    return report(PUMICE_DEVICE_ERROR, error.what());
  } catch (const std::exception& error) {
    return report(PUMICE_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(PUMICE_INTERNAL_ERROR, "an exception of an unknown type was thrown");
  }
}

}  // namespace pumice::capi

const char* pumice_last_error() { return pumice::capi::last_error.data(); }
