#include "base/counters.h"

#include <utility>

namespace pumice {
namespace {

constexpr std::pair<const char*, Counters::Counter Counters::*> kTallies[] = {
    {"nodes", &Counters::nodes},
    {"dispatches", &Counters::dispatches},
    {"split_sums", &Counters::split_sums},
    {"submits", &Counters::submits},
    {"barriers", &Counters::barriers},
    {"plans", &Counters::plans},
    {"compiles", &Counters::compiles},
    {"disk_cache_hits", &Counters::disk_cache_hits},
    {"fallbacks", &Counters::fallbacks},
    {"host_reads", &Counters::host_reads},
    {"bytes_moved", &Counters::bytes_moved},
    {"staged_bytes", &Counters::staged_bytes},
    {"evicted_bytes", &Counters::evicted_bytes},
    {"restored_bytes", &Counters::restored_bytes},
    {"validation_errors", &Counters::validation_errors},
};

}  // namespace

void Counters::add_device_bytes(int64_t change) {
  const int64_t now = device_bytes += change;
  int64_t peak = peak_device_bytes;
  while (now > peak && !peak_device_bytes.compare_exchange_weak(peak, now)) {
  }
}

std::map<std::string, int64_t> Counters::snapshot() const {
  std::map<std::string, int64_t> values{{"device_bytes", device_bytes},
                                        {"peak_device_bytes", peak_device_bytes},
                                        {"packed_bytes", packed_bytes}};
  for (const auto& [name, tally] : kTallies) values[name] = this->*tally;
  return values;
}

void Counters::reset() {
  for (const auto& [name, tally] : kTallies) this->*tally = 0;
  peak_device_bytes = device_bytes.load();
}

Counters& counters() {
  static Counters instance;
  return instance;
}

}  // namespace pumice
