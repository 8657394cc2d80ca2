#include "runtime/host_copier.h"

#include <cstring>

#include "base/counters.h"
#include "runtime/unlocked.h"

namespace pumice::runtime {
namespace {

using backend::Purpose;
using graph::StorageRef;

/// Large copies pass through the host's memory in pieces of this size.
constexpr size_t kStagingPiece = 32 << 20;
/// Staged uploads end a window only past this.
constexpr int64_t kMostStagingBytes = 128 << 20;
/// The host waits rather than upload more, while the device has yet to finish with this much that is dead.
constexpr int64_t kMostUnfinishedBytes = 128 << 20;

}  // namespace

void HostCopier::keep_pace(Lock& lock) {
  const std::optional<backend::Ticket> ticket =
      executor_.upload_pool().ticket_that_leaves(kMostUnfinishedBytes);
  if (!ticket) return;
  backend::Queue& queue = executor_.queue();
  const backend::Ticket submitted = std::min(*ticket, queue.submit());
  const Unlocked unlocked(lock);
  queue.wait_interruptibly(submitted);
}

StorageRef HostCopier::stage(std::span<const std::byte> source, int64_t skew) {
  auto staged = ledger_.stage(skew + std::ssize(source));
  staged->memory = executor_.allocate(Purpose::Upload, staged->bytes);
  std::memcpy(staged->memory->mapped() + skew, source.data(), source.size());
  counters().staged_bytes += std::ssize(source);
  return staged;
}

void HostCopier::upload(Lock& lock, std::span<const std::byte> source, const StorageRef& destination,
                        int64_t offset) {
  if (source.empty()) return;
  Backlog& backlog = scheduler_.backlog();
  if (!ledger_.budget().evicts && backlog.ends_before_upload(std::ssize(source))) scheduler_.flush(lock);
  keep_pace(lock);
  Buffer& buffer = Buffer::of(destination);
  if (!ledger_.budget().evicts && !buffer.ever_queued && !buffer.memory) {
    buffer.memory = executor_.allocate(Purpose::Upload, buffer.bytes);
    std::memcpy(buffer.memory->mapped() + offset, source.data(), source.size());
    return;
  }
  for (size_t done = 0; done < source.size(); done += kStagingPiece) {
    if (ledger_.staging_bytes() >= kMostStagingBytes || backlog.is_full()) {
      scheduler_.flush(lock);
      keep_pace(lock);
    }
    const auto piece = source.subspan(done, std::min(kStagingPiece, source.size() - done));
    const int64_t skew = offset % backend::kCopyAlignment;
    backlog.add(graph::make_transfer(stage(piece, skew), {skew, skew + std::ssize(piece)}, destination,
                                     offset + static_cast<int64_t>(done)));
  }
  if (std::ssize(source) == buffer.bytes) buffer.failure = nullptr;
}

void HostCopier::download(Lock& lock, const StorageRef& source, int64_t offset,
                          std::span<std::byte> destination) {
  ++counters().host_reads;
  Buffer& buffer = Buffer::of(source);
  std::optional<Readback> first;
  scheduler_.submit_through(lock, buffer.last_writer, [&] {
    if (!destination.empty() && needs_readback(buffer))
      first = start_readback(buffer, offset, destination.size());
  });
  if (buffer.failure) std::rethrow_exception(buffer.failure);
  size_t done = first ? finish_readback(lock, *first, destination) : 0;
  first.reset();
  // If it has no memory it was never written, so any bytes will do.
  while (done < destination.size() && (buffer.memory || buffer.spilled))
    done += read_piece(lock, buffer, offset + static_cast<int64_t>(done), destination.subspan(done));
}

size_t HostCopier::read_piece(Lock& lock, Buffer& source, int64_t offset, std::span<std::byte> destination) {
  backend::Queue& queue = executor_.queue();
  if (const std::shared_ptr<backend::Allocation> spilled = source.spilled) {
    backend::Queue& transfers = executor_.mover()->queue();
    transfers.submit();
    const backend::Ticket written = std::min(source.last_write, queue.submit());
    const Unlocked unlocked(lock);
    transfers.wait_interruptibly(spilled->last_use);
    executor_.wait_for_results(written);
    spilled->read(offset, destination);
    return destination.size();
  }
  if (needs_readback(source))
    return finish_readback(lock, start_readback(source, offset, destination.size()), destination);
  const backend::Ticket written = std::min(source.last_write, queue.submit());
  const Unlocked unlocked(lock);
  executor_.wait_for_results(written);
  source.memory->read(offset, destination);
  return destination.size();
}

bool HostCopier::needs_readback(const Buffer& source) const {
  return source.memory && !source.spilled && (ledger_.budget().evicts || !source.memory->host_cached());
}

HostCopier::Readback HostCopier::start_readback(Buffer& source, int64_t offset, size_t bytes) {
  const int64_t skew = offset % backend::kCopyAlignment;
  const auto piece = static_cast<int64_t>(std::min(kStagingPiece - skew, bytes));
  Readback readback{executor_.allocate(Purpose::Readback, skew + piece), skew, static_cast<size_t>(piece)};
  executor_.copy(*source.memory, offset, *readback.staged, skew, piece);
  return readback;
}

size_t HostCopier::finish_readback(Lock& lock, const Readback& readback, std::span<std::byte> destination) {
  const backend::Ticket copied = executor_.queue().submit();
  const Unlocked unlocked(lock);
  executor_.wait_for_results(copied);
  readback.staged->read(readback.skew, destination.first(readback.bytes));
  counters().staged_bytes += static_cast<int64_t>(readback.bytes);
  return readback.bytes;
}

}  // namespace pumice::runtime
