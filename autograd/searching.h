// Finding and counting values.
#pragma once

#include <cstdint>
#include <optional>

#include "autograd/tensor.h"

namespace tandem {

struct SearchOptions {
  bool out_int32 = false;
  bool right = false;  // Whether a value goes after its equals.
  Tensor sorter;       // The argsort of a sequence that is not in order.
};

// int64: where `values` would go along the last dimension of `sorted`. That is
// a vector, or has the values' other sizes.
Tensor searchsorted(const Tensor& sorted, const TensorOrScalar& values,
                    const SearchOptions& options = {});
// The same for a vector of boundaries.
Tensor bucketize(const TensorOrScalar& values, const Tensor& boundaries,
                 const SearchOptions& options = {});

struct IsinOptions {
  bool assume_unique = false;  // It makes no difference.
  bool invert = false;
};

// Whether each of `elements` equals any of `among`.
Tensor isin(const TensorOrScalar& elements, const TensorOrScalar& among,
            IsinOptions options = {});

struct HistcOptions {
  int64_t bins = 100;
  double min = 0, max = 0;  // If they are equal, those of the values.
};

// Counts in bins of one width, in x's type. Values outside are left out.
Tensor histc(const Tensor& x, const HistcOptions& options = {});

// The shapes of the rest depend on data, so each is a graph break.

struct BincountOptions {
  Tensor weights;
  int64_t minlength = 0;
};

// How often 0, 1, 2... occur in a vector, or the sums of their weights.
Tensor bincount(const Tensor& x, const BincountOptions& options = {});

struct Unique {
  Tensor values;
  Tensor inverse_indices;  // Where each of the input's is among `values`.
  Tensor counts;
};

// The distinct elements in order, or the distinct slices along `dim`.
Unique unique(const Tensor& x, std::optional<int64_t> dim = {});
// The first of each run of equal ones.
Unique unique_consecutive(const Tensor& x, std::optional<int64_t> dim = {});

}  // namespace tandem
