// The strides that users see. Images and filters lie channels-last in memory,
// where PyTorch would hold them contiguous. So an array has two layouts: its
// own, which kernels read, and a *shown* one, which is PyTorch's. The shown one
// decides what `reshape` and `contiguous` alias, and what `data_ptr` points at.
//
// Only a storage records the difference. That of each view follows from it.
#pragma once

#include <cstdint>
#include <optional>

#include "tensor/core/array.h"

namespace tandem::internal {

// Where an array's elements lie in a storage, real or shown.
struct Placement {
  Layout layout;
  int64_t offset = 0;
};

// Where the elements of `view` would lie, if those of its storage were moved
// from the dense layout `from` to `to`. Strides cannot always express that.
std::optional<Placement> translate(const Array& view, const Layout& from,
                                   const Placement& to);

// Whether all arrays on this storage are shown as they are.
inline bool is_plain(const Storage& storage) {
  return !storage.shown.differs() && storage.mirrors == nullptr;
}

Placement shown_placement(const Array& array);

// These two are for an array that is the whole of a new storage. Array::blank
// shows any dense layout as row-major. A pointwise result or a clone, as in
// PyTorch, takes the order of the array that it was made from.
void show_row_major(const Array& array);
void show_like(const Array& array, const Array& model);

}  // namespace tandem::internal
