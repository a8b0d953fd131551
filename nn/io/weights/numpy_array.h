// NumPy's arrays, as a .npy header or a pickle describes them.
#pragma once

#include <cstddef>
#include <string_view>

#include "nn/io/file/input_file.h"
#include "nn/io/weights/entries.h"
#include "nn/io/weights/pickle.h"

namespace tandem::internal {

// An array in Fortran order is stored as its transpose, with the sizes
// reversed. This turns that back. The pairs of complex numbers stay last.
Entry from_fortran_order(Entry transposed, size_t rank);

// In a pickle, an array is a call of _frombuffer or of scalar, or else the
// tuple that is given to its __setstate__:
//
//   (1, shape, dtype, is_fortran, data)
bool is_numpy_array(const PickledValue& value);
bool is_numpy_scalar(const PickledValue& value);

// If `value` is that tuple for an array of Python objects, returns their list,
// or the one object of a 0-d array. Otherwise null.
const PickledValue* objects_of_array(const PickledValue& value);

// `value` is an array or a scalar. `where` is such as ` for "bias"`.
Entry rebuild_numpy_array(const InputFile& file, const PickledValue& value,
                          std::string_view where);

}  // namespace tandem::internal
