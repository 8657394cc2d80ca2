#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>

namespace pumice {

/// Process-wide tallies, summed over devices. docs/settings.md says what each one counts.
struct Counters {
  using Counter = std::atomic<int64_t>;

  Counter nodes;
  Counter dispatches;
  Counter split_sums;
  Counter submits;
  Counter barriers;
  Counter plans;
  Counter compiles;
  Counter disk_cache_hits;
  Counter fallbacks;
  Counter host_reads;
  Counter bytes_moved;
  Counter staged_bytes;
  Counter evicted_bytes;
  Counter restored_bytes;
  Counter validation_errors;
  Counter packed_bytes;
  Counter device_bytes;
  Counter peak_device_bytes;

  void add_device_bytes(int64_t change);
  std::map<std::string, int64_t> snapshot() const;
  /// Zeroes the tallies. Memory in use stays, and becomes the new peak.
  void reset();
};

Counters& counters();

}  // namespace pumice
