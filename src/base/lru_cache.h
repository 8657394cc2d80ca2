#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <unordered_map>
#include <utility>

#include "base/digest.h"

namespace pumice {

/// Keeps the most recently used values whose sizes add up to no more than `capacity`, and always the newest.
/// Not thread-safe.
template <class Value>
class LruCache {
 public:
  using Pointer = std::shared_ptr<const Value>;

  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  /// Null when absent.
  Pointer find(const Digest& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    recent_.splice(recent_.begin(), recent_, found->second);
    return found->second->value;
  }

  /// `key` must be absent. Only values that are all alike may leave their size at 1.
  void insert(const Digest& key, Pointer value, size_t size = 1) {
    for (held_ += size; held_ > capacity_ && !recent_.empty(); recent_.pop_back()) {
      held_ -= recent_.back().size;
      index_.erase(recent_.back().key);
    }
    recent_.push_front({key, std::move(value), size});
    index_[key] = recent_.begin();
  }

  void clear() {
    index_.clear();
    recent_.clear();
    held_ = 0;
  }

 private:
  struct Entry {
    Digest key;
    Pointer value;
    size_t size;
  };
  using Entries = std::list<Entry>;

  size_t capacity_;
  size_t held_ = 0;
  Entries recent_;
  std::unordered_map<Digest, typename Entries::iterator> index_;
};

}  // namespace pumice
