#pragma once

#include <chrono>
#include <variant>

#include "backend/queue.h"
#include "cpu/compiler.h"

namespace pumice::cpu {

struct Timestamp final : backend::Timestamp {
  std::chrono::steady_clock::time_point time;
};

/// Commands that are submitted together, with all that they need.
struct Batch {
  struct Run {
    const Executable* executable;
    /// Where its addresses, and then its scalars, are among `words`.
    size_t first_word;
    int64_t fault_flag;
    std::shared_ptr<backend::Memo> packed_forms;
  };
  struct Copy {
    const std::byte* source;
    std::byte* destination;
    int64_t bytes;
  };
  struct Fill {
    std::span<uint32_t> destination;
    uint32_t word;
  };
  struct Follow {
    const backend::Queue* queue;
    backend::Ticket ticket;
  };
  using Command = std::variant<Run, Copy, Fill, Follow, std::shared_ptr<Timestamp>>;

  /// Runs the commands in order.
  void run(Workers& workers) const;
  /// Keeps the vectors' memory.
  void clear();

  std::vector<Command> commands;
  std::vector<int64_t> words;
  std::vector<std::shared_ptr<const void>> resources;
  /// The multiply-adds that take as long.
  int64_t work = 0;
};

}  // namespace pumice::cpu
