// The stream's copies between the host and the device.

#include <cstring>

#include "base/check.h"
#include "base/counters.h"
#include "runtime/buffer.h"
#include "runtime/executor.h"
#include "runtime/stream.h"
#include "runtime/unlocked.h"

namespace pumice::runtime {
namespace {

using device::Purpose;
using graph::StorageRef;

/// Large copies pass through the host's memory in pieces of this size.
constexpr size_t kStagingPiece = 32 << 20;
/// Uploads end a window only past this.
constexpr int64_t kMostStagingBytes = 128 << 20;

}  // namespace

StorageRef Stream::stage(std::span<const std::byte> source) {
  auto staged = std::make_shared<Buffer>(std::ssize(source), staging_);
  staged->memory = executor_->allocate(Purpose::Upload, staged->bytes);
  std::memcpy(staged->memory->mapped(), source.data(), source.size());
  counters().staged_bytes += staged->bytes;
  return staged;
}

void Stream::upload(std::span<const std::byte> source, const StorageRef& destination, int64_t offset) {
  require<Unsupported>(!is_capturing(), "it needs the host while it runs");
  if (source.empty()) return;
  Lock lock(mutex_);
  Buffer& buffer = Buffer::of(destination);
  if (!budget_.evicts && !buffer.ever_queued && !buffer.memory) {
    buffer.memory = executor_->allocate(Purpose::Upload, buffer.bytes);
    std::memcpy(buffer.memory->mapped() + offset, source.data(), source.size());
    return;
  }
  for (size_t done = 0; done < source.size(); done += kStagingPiece) {
    if (staging_ >= kMostStagingBytes || queued_.size() >= kMostQueuedNodes) flush(lock);
    const auto piece = source.subspan(done, std::min(kStagingPiece, source.size() - done));
    append(graph::make_transfer(stage(piece), {0, std::ssize(piece)}, destination,
                                offset + static_cast<int64_t>(done)));
  }
  if (std::ssize(source) == buffer.bytes) buffer.poison = nullptr;
}

void Stream::download(const StorageRef& source, int64_t offset, std::span<std::byte> destination) {
  require<Unsupported>(!is_capturing(), "it needs the host while it runs");
  Lock lock(mutex_);
  ++counters().host_reads;
  Buffer& buffer = Buffer::of(source);
  submit_through(lock, buffer.last_writer);
  if (buffer.poison) std::rethrow_exception(buffer.poison);
  // If it has no memory it was never written, so any bytes will do.
  for (size_t done = 0; done < destination.size() && (buffer.memory || buffer.spilled);)
    done += read_piece(lock, buffer, offset + static_cast<int64_t>(done), destination.subspan(done));
}

size_t Stream::read_piece(Lock& lock, Buffer& source, int64_t offset, std::span<std::byte> destination) {
  device::Queue& queue = executor_->queue();
  if (const std::shared_ptr<device::Allocation> spilled = source.spilled) {
    device::Queue& transfers = executor_->mover()->queue();
    transfers.submit();
    const Event written{std::min(source.last_write, queue.submit())};
    const Unlocked unlocked(lock);
    transfers.wait_interruptibly(spilled->last_use);
    wait(written);
    std::memcpy(destination.data(), spilled->mapped() + offset, destination.size());
    return destination.size();
  }
  if (!budget_.evicts && source.memory->host_cached()) {
    const Event written{std::min(source.last_write, queue.submit())};
    const Unlocked unlocked(lock);
    wait(written);
    std::memcpy(destination.data(), source.memory->mapped() + offset, destination.size());
    return destination.size();
  }
  const auto piece = destination.first(std::min(kStagingPiece, destination.size()));
  const auto staged = executor_->allocate(Purpose::Readback, std::ssize(piece));
  executor_->copy(*source.memory, offset, *staged, 0, std::ssize(piece));
  const Event copied{queue.submit()};
  const Unlocked unlocked(lock);
  wait(copied);
  std::memcpy(piece.data(), staged->mapped(), piece.size());
  counters().staged_bytes += std::ssize(piece);
  return piece.size();
}

}  // namespace pumice::runtime
