#include "backend/queue.h"

#include "base/interruption.h"

namespace pumice::backend {

void Queue::wait(Ticket ticket) const {
  while (!wait_for(ticket, kInterruptionPeriod)) {
  }
}

void Queue::wait_interruptibly(Ticket ticket) const {
  // Before the first try too, because a long wait may be made of many short ones.
  do {
    allow_interruption();
  } while (!wait_for(ticket, kInterruptionPeriod));
}

}  // namespace pumice::backend
