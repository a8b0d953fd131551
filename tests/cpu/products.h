// Random convolutions and matmuls, with their results by the definition.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensor/ir/op_spec.h"
#include "tests/cpu/convolution.h"

namespace tandem::test {

// Inputs are small multiples of a power of two, so every order of summation
// gives the same. A half type rounds that sum once.
struct Product {
  std::string describe() const;

  // Writes an input as the call's type.
  void write_input(int index, void* to) const;

  // The distance of a result from `expected`, relative to the norm of that.
  double error_of(const void* result) const;

  internal::OpSpec spec;
  std::array<std::vector<double>, 2> inputs;  // In the order of memory.
  std::vector<double> expected;
  double unit = 1;  // Of `expected`. Unless it is 1, the filter has no zeros.
};

// One matmul, or one convolution and its two gradients. Without a `dtype`, the
// seed chooses one.
std::vector<Product> random_products(uint64_t seed, std::optional<DType> dtype);

// A layer's three products, in float32. Unless they are to be on whole numbers,
// the seed chooses whether they are.
std::vector<Product> products_of(const ConvLayer& layer, uint64_t seed,
                                 bool always_whole = true);

// The same product with a float32 second input, which needs rounding, and a
// float32 result.
Product with_float32_sides(Product bfloat16);

// A layer as `random_products` draws them.
ConvLayer random_layer(uint64_t seed);

// Layers of one group, small enough to try every algorithm on.
std::vector<ConvLayer> small_layers();

}  // namespace tandem::test
