// Options as PyTorch prints them, for set_extra_repr().
#pragma once

#include <string>

#include "autograd/conv.h"
#include "tensor/fail.h"
#include "tensor/shape.h"

namespace tandem::internal {

inline const char* printed(bool value) { return value ? "True" : "False"; }

inline std::string printed(const Shape& sizes) {
  std::string text;
  for (const int64_t size : sizes) {
    text += concat(text.empty() ? "" : ", ", size);
  }
  return concat('(', text, sizes.size() == 1 ? ",)" : ")");
}

// One number if both are the same.
inline std::string printed(Size2d size) {
  return size.height == size.width ? concat(size.height)
                                   : printed(Shape{size.height, size.width});
}

inline const char* printed(nn::PadMode mode) {
  constexpr const char* kNames[] = {"zeros", "reflect", "replicate",
                                    "circular"};
  return kNames[static_cast<int>(mode)];
}

}  // namespace tandem::internal
