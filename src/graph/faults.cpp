#include "graph/faults.h"

#include <algorithm>
#include <mutex>
#include <vector>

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

std::string fault_message(uint32_t code) {
  const std::scoped_lock lock(mutex);
  return messages.at(code - 1);
}

}  // namespace pumice::graph
