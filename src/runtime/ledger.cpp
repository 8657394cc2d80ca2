#include "runtime/ledger.h"

#include "base/check.h"
#include "base/text.h"

namespace pumice::runtime {

void Ledger::require_promisable(int64_t bytes) const {
  if (can_promise(bytes)) return;
  fail<OutOfMemory>("{} is out of memory, and so is the host: tried to allocate {}, with {} of {} in use",
                    device_.name, format_bytes(bytes), format_bytes(promised_), format_bytes(budget_.total));
}

}  // namespace pumice::runtime
