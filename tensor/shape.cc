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

}  // namespace tandem
