#include "graph/faults.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/check.h"

namespace pumice::graph {
namespace {

std::mutex mutex;
std::vector<std::string> messages;

}  // namespace

uint32_t fault_code(std::string_view message) {
  const std::scoped_lock lock(mutex);
  auto found = std::ranges::find(messages, message);
  if (found == messages.end()) found = messages.emplace(found, message);
  return static_cast<uint32_t>(found - messages.begin()) + 1;
}

void raise_fault(uint32_t code, std::string_view device) {
  if (code == 0) return;
  require<DeviceError>(code != kLoopWasCut,
                       "the driver of {} ended a long loop early, so results since the last synchronisation "
                       "are not valid. Mesa's software driver does not from version 26.2",
                       device);
  const std::scoped_lock lock(mutex);
  require(code <= messages.size(), "no kernel reports the error {}", code);
  fail<BadIndex>("{}, on {}. Results that depend on it are not valid", messages[code - 1], device);
}

}  // namespace pumice::graph
