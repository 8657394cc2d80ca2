#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <unordered_map>
#include <utility>

#include "base/digest.h"

namespace pumice {

/// Keeps the `capacity` most recently used values. Not thread-safe.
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
    return found->second->second;
  }

  /// `key` must be absent.
  void insert(const Digest& key, Pointer value) {
    recent_.emplace_front(key, std::move(value));
    index_[key] = recent_.begin();
    if (recent_.size() > capacity_) {
      index_.erase(recent_.back().first);
      recent_.pop_back();
    }
  }

  void clear() {
    index_.clear();
    recent_.clear();
  }

 private:
  using Entries = std::list<std::pair<Digest, Pointer>>;

  size_t capacity_;
  Entries recent_;
  std::unordered_map<Digest, typename Entries::iterator> index_;
};

}  // namespace pumice
