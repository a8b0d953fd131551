// Frees the batch size. A recording holds only plain numbers, so the function
// is recorded at several sizes. The graphs must be alike but for their numbers,
// and each number that differs must be a + b n + c n² for a batch of n, with
// whole a, b and c. The result computes those from the shape of its input, and
// is then checked against recordings at other sizes.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "nn/export/onnx/graph.h"

namespace tandem::internal::onnx {

[[noreturn]] void refuse_free_batch(const std::string& cause);

// Throws unless they have the same operators and weights.
void check_alike(const Graph& a, const Graph& b);

// The rules that `probes` follow. Those are at least four, and alike.
class FreeBatch {
 public:
  explicit FreeBatch(std::vector<Graph> probes);

  // Throws unless they give a graph that computes the same as `recorded` at its
  // batch size, though perhaps in other steps. `record` makes such recordings.
  void check(const Graph& recorded,
             absl::FunctionRef<Graph(int64_t)> record) const;

  Graph graph() const;  // The one that takes any batch.

  using Quadratic = std::array<int64_t, 3>;  // The factors of 1, n and n².

  // For the sizes and numbers of one node that vary, by their places.
  struct Rules {
    std::map<size_t, Quadratic> sizes, numbers;
  };

 private:
  Graph at(int64_t batch) const;

  Graph first_;
  std::vector<Rules> rules_;
};

}  // namespace tandem::internal::onnx
