#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <numeric>
#include <span>
#include <string>

namespace pumice {

/// Sizes, strides or dimension numbers. Stored inline, because every operation builds several.
/// Growing past `kCapacity` throws Unsupported.
class Dims {
 public:
  static constexpr int kCapacity = 12;

  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }

  static Dims filled(int count, int64_t value);
  /// `first`, `first + 1` and so on, up to but not including `last`.
  static Dims range(int first, int last);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }
  int64_t& operator[](int64_t index) { return begin()[index]; }
  int64_t operator[](int64_t index) const { return begin()[index]; }
  int64_t back() const { return end()[-1]; }

  void push_back(int64_t value) {
    if (size_ == kCapacity) overflow();
    begin()[size_++] = value;
  }
  void insert(int position, int64_t value);
  void erase(int position);

  Dims slice(int first, int last) const { return Dims(std::span(begin() + first, begin() + last)); }
  Dims from(int first) const { return slice(first, size_); }
  Dims pick(const Dims& positions) const;
  bool contains(int64_t value) const { return std::find(begin(), end(), value) != end(); }
  int64_t product() const { return std::accumulate(begin(), end(), int64_t{1}, std::multiplies()); }

  friend bool operator==(const Dims& a, const Dims& b) { return std::ranges::equal(a, b); }
  /// Concatenation.
  friend Dims operator+(Dims a, const Dims& b) {
    for (const int64_t value : b) a.push_back(value);
    return a;
  }

 private:
  [[noreturn]] static void overflow();

  std::array<int64_t, kCapacity> values_{};
  int size_ = 0;
};

/// As "[2, 3]".
std::string to_string(const Dims& dims);

Dims contiguous_strides(const Dims& shape);

/// As in NumPy. Throws InvalidArgument.
Dims broadcast(const Dims& first, const Dims& second);

/// The permutation that undoes `order`.
Dims inverse_permutation(const Dims& order);

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
/// `multiple` is a power of two, and `value` may be negative.
constexpr int64_t round_down(int64_t value, int64_t multiple) { return value & -multiple; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

}  // namespace pumice
