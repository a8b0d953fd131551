// Views that strides cannot express, such as `flatten` of a channels-last
// image. Such a view is a *mirror*: a copy that is tied to its original, so
// that a write to either is repeated in the other. The ties are weak, and cost
// nothing until something writes.
#pragma once

#include <optional>

#include "tensor/core/array.h"

namespace tandem::internal {

// A row-major mirror of `original`. Repeated elements stay repeated.
Array make_mirror(const Array& original);

// Ties a copy that repeats elements of `original` in a way that no mirror can,
// as overlapping windows do. While the original lives, the copy refuses writes.
// Once the original has been written to, the copy refuses reads.
void tie_snapshot(const Array& copy, const Array& original);
bool is_tied_snapshot(const Storage& storage);

// Two arrays of one shape, whose elements are kept equal.
struct Reflection {
  Array mirror, original;
};

// The tie of the array's storage, if that is a mirror and its original lives.
std::optional<Reflection> reflection_of(const Array& array);

// Whether a write to the storage would be seen in another.
bool has_live_ties(const Storage& storage);

// Follows every write to an array that already had values. It counts a version,
// in the name of `writer`, and repeats the write in whatever is tied.
void finish_write(const Array& written, const char* writer);
void update_mirrors(const Array& written);  // The second half alone.

// Other code reads memory by its shown layout, and writes without telling. So
// before the memory is shared, this copies the elements to a storage that is
// laid out as shown. The old storage and its mirrors are then *superseded*.
void lay_out_as_shown(const Array& array);

// For an array on a superseded storage: the same elements in the new one, if
// strides can express them there.
std::optional<Array> successor_of(const Array& array);

}  // namespace tandem::internal
