#include "demos/support/image_grid.h"

#include <gtest/gtest.h>

#include <cmath>

#include "nn/io/test_files.h"

namespace tandem::demos {
namespace {

using test::fails_with;
using testing::ElementsAre;

std::vector<uint8_t> bytes(const Tensor& grid) {
  return grid.to_vector<uint8_t>();
}

TEST(ImageGridTest, FillsRowsBetweenGutters) {
  const Tensor grid =
      image_grid(tensor({1, 0.2, 0.4, 0.6, 0.8, 0.5}, {3, 1, 1, 2}), 2);
  EXPECT_EQ(grid.dtype(), DType::kUInt8);
  EXPECT_EQ(grid.shape(), Shape({1, 8, 10}));
  const std::vector<uint8_t> expected = {
      0, 0, 0,   0,   0, 0, 0,   0,   0, 0,  //
      0, 0, 0,   0,   0, 0, 0,   0,   0, 0,  //
      0, 0, 255, 51,  0, 0, 102, 153, 0, 0,  //
      0, 0, 0,   0,   0, 0, 0,   0,   0, 0,  //
      0, 0, 0,   0,   0, 0, 0,   0,   0, 0,  //
      0, 0, 204, 128, 0, 0, 0,   0,   0, 0,  //
      0, 0, 0,   0,   0, 0, 0,   0,   0, 0,  //
      0, 0, 0,   0,   0, 0, 0,   0,   0, 0,
  };
  EXPECT_EQ(bytes(grid), expected);
}

TEST(ImageGridTest, KeepsChannelsApartAndClamps) {
  const Tensor grid =
      image_grid(tensor({-1, 2, NAN, INFINITY, 0.2, 0.4}, {1, 3, 2, 1}), 8);
  EXPECT_EQ(grid.shape(), Shape({3, 6, 5}));
  EXPECT_THAT(bytes(grid.narrow(1, 2, 2).narrow(2, 2, 1)),
              ElementsAre(0, 255, 0, 255, 51, 102));
}

TEST(ImageGridTest, RefusesWhatIsNoBatchOfImages) {
  EXPECT_THAT([] { image_grid(zeros({2, 2}), 1); },
              fails_with("float32 [2, 2]"));
  EXPECT_THAT([] { image_grid(zeros({0, 1, 2, 2}), 1); },
              fails_with("[0, 1, 2, 2]"));
  EXPECT_THAT([] { image_grid(zeros({1, 1, 2, 2}).to(DType::kUInt8), 1); },
              fails_with("uint8"));
  EXPECT_THAT([] { image_grid(zeros({1, 1, 2, 2}), 0); },
              fails_with("columns", "is 0"));
}

}  // namespace
}  // namespace tandem::demos
