#include "runtime/mover.h"

#include <utility>

namespace pumice::runtime {
namespace {

graph::ByteRange addresses_of(const backend::Allocation& memory) {
  return {memory.address(), memory.address() + memory.size()};
}

}  // namespace

Mover::Mover(const backend::Device& device, backend::Queue& compute)
    : runs_in_order_(device.capabilities().runs_in_order),
      queue_(device.make_queue(backend::Queue::Role::Transfer)),
      compute_{compute},
      transfers_{*queue_} {
  compute.wait(compute.submit());
}

void Mover::copy(const backend::Allocation& source, backend::Allocation& destination, int64_t bytes) {
  const graph::ByteRange read = addresses_of(source);
  const graph::ByteRange written = addresses_of(destination);
  transfers_.follow(compute_, read, false);
  transfers_.follow(compute_, written, true);
  if (!runs_in_order_) separate(read, written);
  queue_->copy(source.location(), destination.location(), bytes);
  transfers_.note(read, false);
  transfers_.note(written, true);
  destination.last_use = queue_->recording();
}

void Mover::separate(graph::ByteRange read, graph::ByteRange written) {
  if (hazards_.conflicts(read, false) || hazards_.conflicts(written, true) || hazards_.is_crowded()) {
    queue_->barrier();
    hazards_.note_barrier();
  }
  hazards_.note(read, false);
  hazards_.note(written, true);
}

bool Mover::is_busy(const backend::Allocation& memory) const {
  return compute_.unfinished.last_conflict(addresses_of(memory), true) + 1 >= compute_.queue.recording();
}

void Mover::Lane::follow(Lane& other, graph::ByteRange addresses, bool writes) {
  const backend::Ticket ticket = other.unfinished.last_conflict(addresses, writes);
  // Both may share one of the driver's queues, where waiting for a later submit would never end.
  if (ticket == other.queue.recording()) other.queue.submit();
  queue.follow(other.queue, ticket);
}

void Mover::Lane::note(graph::ByteRange addresses, bool writes) {
  if (std::exchange(last_noted, queue.recording()) != queue.recording())
    unfinished.note_finished(queue.completed());
  unfinished.note(last_noted, addresses, writes);
}

}  // namespace pumice::runtime
