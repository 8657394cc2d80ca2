#include "runtime/ledger.h"

#include "base/check.h"
#include "base/text.h"

namespace pumice::runtime {

void Ledger::require_promisable(int64_t bytes) const {
  if (can_promise(bytes)) return;
  fail<OutOfMemory>("{} is out of memory, and so is the host: tried to allocate {}, with {} of {} in use",
                    device_.name, format_bytes(bytes), format_bytes(promised_), format_bytes(budget_.total));
}

graph::StorageRef Ledger::reserve(int64_t bytes, int64_t needed) {
  const int64_t lavish = std::max<int64_t>(bytes - needed - needed / 4, 0);
  const int64_t largest = std::min({budget_.device / 8, device_.max_allocation_bytes, int64_t{1} << 30});
  if (bytes > largest || !can_promise(bytes) || lavished_ + lavish > budget_.device / 32) return nullptr;
  lavished_ += lavish;
  return {new Buffer(bytes, promised_), [this, lavish](const Buffer* buffer) {
            lavished_ -= lavish;
            delete buffer;
          }};
}

}  // namespace pumice::runtime
