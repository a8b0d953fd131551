// Prints a tensor to a std::ostream.
#include <ostream>
#include <string>

#include "autograd/ops/common.h"
#include "tensor/ops/ops.h"

namespace tandem {
namespace {

constexpr int64_t kShortenAbove = 1000;
constexpr int64_t kEdgeItems = 3;

void print_element(std::ostream& out, const Array& element) {
  const DType dtype = widened(element.dtype());
  internal::visit_dtype(dtype, [&](auto value) {
    download(element, dtype, &value, "printing");
    if constexpr (std::is_same_v<decltype(value), bool>) {
      out << (value ? "true" : "false");
    } else {
      out << +value;
    }
  });
}

// Dimensions before `dim` have been narrowed to one index.
void print_from(std::ostream& out, const Array& array, size_t dim,
                bool shorten) {
  if (dim == array.rank()) {
    return print_element(out, array);
  }
  const std::string separator =
      dim + 1 == array.rank() ? ", " : ",\n" + std::string(dim + 1, ' ');
  const int64_t size = array.shape()[dim];
  out << '[';
  for (int64_t i = 0; i < size; ++i) {
    out << (i > 0 ? separator : "");
    if (shorten && i == kEdgeItems && size > 2 * kEdgeItems) {
      out << "..." << separator;
      i = size - kEdgeItems;
    }
    print_from(out, array.slice(dim, i, 1), dim + 1, shorten);
  }
  out << ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) {
    return out << "undefined";
  }
  if (tensor.numel() == 0) {
    out << "[]";
  } else if (tensor.device().is_meta()) {
    out << "...";
  } else {
    print_from(out, array_of(tensor), 0, tensor.numel() > kShortenAbove);
  }
  out << " (" << tensor.dtype() << ' ' << tensor.shape();
  if (!tensor.device().is_cpu()) {
    out << ", " << tensor.device();
  }
  return out << (tensor.requires_grad() ? ", requires grad)" : ")");
}

}  // namespace tandem
