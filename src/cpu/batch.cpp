#include "cpu/batch.h"

#include <cstring>

#include "cpu/packed_forms.h"
#include "cpu/workers.h"

namespace pumice::cpu {
namespace {

struct Runner {
  void operator()(const Batch::Run& run) const {
    const int64_t* const addresses = words.data() + run.first_word;
    run.executable->kernel->run({addresses, addresses + run.executable->uses, run.fault_flag,
                                 static_cast<PackedForms*>(run.packed_forms.get()), workers});
  }
  void operator()(const Batch::Copy& copy) const {
    constexpr int64_t kPiece = 256 << 10;
    workers.share(ceil_div(copy.bytes, kPiece), copy.bytes / 8, [&](Share& share) {
      while (const auto task = share.next()) {
        const Range piece = Range{0, copy.bytes}.piece(*task, kPiece);
        std::memcpy(copy.destination + piece.begin, copy.source + piece.begin, piece.size());
      }
    });
  }
  void operator()(const Batch::Fill& fill) const { std::ranges::fill(fill.destination, fill.word); }
  void operator()(const Batch::Follow& follow) const { follow.queue->wait(follow.ticket); }
  void operator()(const std::shared_ptr<Timestamp>& stamp) const {
    stamp->time = std::chrono::steady_clock::now();
  }

  std::span<const int64_t> words;
  Workers& workers;
};

}  // namespace

void Batch::run(Workers& workers) const {
  for (const Command& command : commands) std::visit(Runner{words, workers}, command);
}

void Batch::clear() {
  commands.clear();
  words.clear();
  resources.clear();
  work = 0;
}

}  // namespace pumice::cpu
