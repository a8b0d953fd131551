#include "tensor/shape.h"

#include <ostream>

#include "tensor/fail.h"

namespace tandem {

void Shape::fail_rank(size_t rank) {
  internal::fail("a tensor has at most ", kMaxRank, " dimensions, not ", rank);
}

void Shape::fail_index(size_t i) const {
  internal::fail("shape ", *this, " has no dimension ",
                 static_cast<int64_t>(i));
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '[';
  for (size_t i = 0; i < shape.size(); ++i) {
    out << (i > 0 ? ", " : "") << shape[i];
  }
  return out << ']';
}

std::ostream& operator<<(std::ostream& out, Size2d size) {
  return out << Shape{size.height, size.width};
}

namespace internal {

void check_shape(const char* op, const Shape& shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0) {
      fail(op, ": shape ", shape, " has a negative size");
    }
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) ||
        count > kMaxElements) {
      fail(op, ": shape ", shape, " is too large: its element count overflows");
    }
  }
}

size_t wrap_dim(const char* op, int64_t dim, const Shape& shape) {
  const auto rank = std::max<int64_t>(std::ssize(shape), 1);
  if (dim < -rank || dim >= rank) {
    fail_as<IndexError>(op, ": dimension ", dim, " is out of range for shape ",
                        shape, "; expected ", -rank, " to ", rank - 1);
  }
  return dim < 0 ? dim + rank : dim;
}

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  Shape result = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  const size_t skipped = result.size() - shorter.size();
  for (size_t d = 0; d < shorter.size(); ++d) {
    int64_t& size = result[skipped + d];
    if (size == 1) {
      size = shorter[d];
    } else if (shorter[d] != 1 && shorter[d] != size) {
      fail(op, ": shapes ", a, " and ", b, " do not broadcast: sizes ", size,
           " and ", shorter[d], " differ and neither is 1");
    }
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.begin(), from.end(), to.end() - from.size(),
                    [](int64_t a, int64_t b) { return a == b || a == 1; });
}

}  // namespace internal
}  // namespace tandem
