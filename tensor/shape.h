// Short lists of integers: sizes, strides and dimension numbers.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <type_traits>
#include <vector>

namespace tandem {

// Holds its elements inline, since every op makes several.
class Shape {
 public:
  static constexpr size_t kMaxRank = 10;

  using value_type = int64_t;
  using iterator = int64_t*;
  using const_iterator = const int64_t*;

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes)
      : Shape(sizes.begin(), sizes.end()) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  Shape(const std::vector<int64_t>& sizes)
      : Shape(sizes.begin(), sizes.end()) {}
  template <std::random_access_iterator It>
  Shape(It first, It last) : size_(checked_rank(last - first)) {
    std::copy(first, last, begin());
  }

  static Shape filled(size_t rank, int64_t value) {
    Shape shape;
    shape.size_ = checked_rank(rank);
    shape.items_.fill(value);
    return shape;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](size_t i) { return items_[checked_index(i)]; }
  int64_t operator[](size_t i) const { return items_[checked_index(i)]; }
  int64_t& back() { return (*this)[size_ - 1]; }
  int64_t back() const { return (*this)[size_ - 1]; }

  iterator begin() { return items_.data(); }
  iterator end() { return begin() + size_; }
  const_iterator begin() const { return items_.data(); }
  const_iterator end() const { return begin() + size_; }

  void push_back(int64_t value) {
    size_ = checked_rank(size_ + 1);
    back() = value;
  }
  void insert(const_iterator position, int64_t value) {
    push_back(value);
    std::rotate(begin() + (position - begin()), end() - 1, end());
  }
  void erase(const_iterator position) {
    iterator gap = begin() + checked_index(position - begin());
    std::copy(gap + 1, end(), gap);
    --size_;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    // With a predicate it is a short loop, and not a call of memcmp.
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](int64_t x, int64_t y) { return x == y; });
  }

 private:
  static size_t checked_rank(size_t rank) {
    if (rank > kMaxRank) {
      fail_rank(rank);
    }
    return rank;
  }
  size_t checked_index(size_t i) const {
    if (i >= size_) {
      fail_index(i);
    }
    return i;
  }
  [[noreturn]] static void fail_rank(size_t rank);
  [[noreturn]] void fail_index(size_t i) const;

  std::array<int64_t, kMaxRank> items_{};
  size_t size_ = 0;
};

// Dimension numbers, negative ones counted from the end: `x.sum(1)` or
// `x.sum({0, -1})`.
class Dims : public Shape {
 public:
  using Shape::Shape;
  Dims() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Dims(int64_t dim) : Shape{dim} {}
  Dims(const Shape& dims) : Shape(dims) {}
  // So that PyTorch's x.std(False) does not turn into dimension 0.
  template <class T>
    requires std::is_same_v<T, bool> || std::is_floating_point_v<T>
  Dims(T) = delete;
  // NOLINTEND(google-explicit-constructor)
};

// A size of a window over an image: one number for both axes, or
// {height, width}.
struct Size2d {
  constexpr Size2d(int64_t both = 0)  // NOLINT(google-explicit-constructor)
      : height(both), width(both) {}
  constexpr Size2d(int64_t height, int64_t width)
      : height(height), width(width) {}

  int64_t operator[](size_t axis) const { return axis == 0 ? height : width; }
  bool operator==(const Size2d&) const = default;

  int64_t height, width;
};

std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, Size2d size);

namespace internal {

inline int64_t numel(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) {
    count *= size;
  }
  return count;
}

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

inline int64_t padded_to(int64_t size, int64_t unit) {
  return divide_up(size, unit) * unit;
}

// Throws if a size is negative, or if the sizes together could overflow a count
// of bytes. `op` names the caller in errors.
void check_shape(const char* op, const Shape& shape);

// Returns `dim` counted from the front. A 0-d shape accepts 0 and -1.
size_t wrap_dim(const char* op, int64_t dim, const Shape& shape);

// The shape that both broadcast to, by NumPy's rule.
Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

}  // namespace internal
}  // namespace tandem
