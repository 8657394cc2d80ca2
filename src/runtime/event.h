#pragma once

#include "backend/queue.h"

namespace pumice::runtime {

/// A point in a stream.
struct Event {
  backend::Ticket ticket = 0;
  std::shared_ptr<const backend::Timestamp> timestamp;
};

}  // namespace pumice::runtime
