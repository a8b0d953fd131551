// Text in which values are written as Python writes them, for printing a
// module: repr(Shape{3}, ", bias=", false) is "(3,), bias=False".
#pragma once

#include <concepts>
#include <string>

#include "autograd/op_tools.h"
#include "tensor/shape.h"

namespace tandem::internal {

template <class T>
  requires(!std::derived_from<T, Shape>)
const T& in_python(const T& value) {
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): repr's.
}
const char* in_python(bool value);
std::string in_python(const Shape& sizes);
std::string in_python(Size2d size);  // One number if both are the same.

}  // namespace tandem::internal

namespace tandem::nn {

template <class... Parts>
std::string repr(const Parts&... parts) {
  return concat(internal::in_python(parts)...);
}

}  // namespace tandem::nn
