#include "tensor/ir/layout.h"

#include <algorithm>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tensor/ir/kernel_builder.h"

namespace tandem::internal {
namespace {

// What a layout means: the offset of each element, in row-major order.
std::vector<int64_t> offsets(const Layout& layout) {
  std::vector<int64_t> result(numel(layout.shape));
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    int64_t rest = i;
    for (size_t d = layout.shape.size(); d-- > 0; rest /= layout.shape[d]) {
      result[i] += rest % layout.shape[d] * layout.strides[d];
    }
  }
  return result;
}

// A shape of 24 elements.
Shape random_shape(std::mt19937& rng) {
  Shape shape = Shape::filled(1 + rng() % 4, 1);
  for (int64_t factor : {2, 2, 2, 3}) {
    shape[rng() % shape.size()] *= factor;
  }
  return shape;
}

// The only strides that could give these offsets under `shape`.
Layout fit(const std::vector<int64_t>& wanted, const Shape& shape) {
  Layout layout = row_major(shape);
  for (size_t d = 0; d < shape.size(); ++d) {
    layout.strides[d] = shape[d] > 1 ? wanted[layout.strides[d]] : 0;
  }
  return layout;
}

TEST(Layout, ReshapeFindsAViewExactlyWhenThereIsOne) {
  int views = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 rng(seed);
    Layout from = row_major(random_shape(rng));
    from.strides[rng() % from.shape.size()] *= static_cast<int64_t>(rng() % 3);
    const Shape shape = random_shape(rng);
    const std::vector<int64_t> wanted = offsets(from);
    EXPECT_EQ(offsets(coalesce(from)), wanted);
    EXPECT_EQ(extent(from), std::ranges::max(wanted) + 1);
    const std::optional<Layout> view = reshape(from, shape);
    ASSERT_EQ(view.has_value(), offsets(fit(wanted, shape)) == wanted) << seed;
    if (view) {
      EXPECT_EQ(offsets(*view), wanted);
      ++views;
    }
  }
  EXPECT_GT(views, 100);
  EXPECT_LT(views, 450);
}

TEST(Layout, ADenseCopyKeepsTheMemoryOrder) {
  const Layout sliced{{2, 3, 4, 5}, {600, 1, 50, 10}};
  EXPECT_EQ(dense_like(sliced).strides, Shape({60, 1, 15, 3}));
  EXPECT_EQ(dense_like({{2, 3}, {0, 1}}).strides, Shape({3, 1}));
}

TEST(Layout, LoopsAreSharedOnlyIfTheyNest) {
  EXPECT_EQ(common_loops({6, 4}, {2, 12}), Shape({2, 3, 4}));
  EXPECT_EQ(common_loops({24}, {4, 6}), Shape({4, 6}));
  EXPECT_EQ(common_loops({6, 4}, {4, 6}), std::nullopt);
  EXPECT_EQ(common_loops({6}, {12}), std::nullopt);
}

}  // namespace
}  // namespace tandem::internal
