#include "nn/io/image.h"

#include <gtest/gtest.h>
#include <png.h>

#include "autograd/factories.h"
#include "nn/io/test_files.h"

namespace tandem::test {
namespace {

using testing::ElementsAre;

struct Decoded {
  png_image info = {.version = PNG_IMAGE_VERSION};
  std::vector<uint8_t> pixels;
};

Decoded save_and_decode(const Tensor& image) {
  const std::string path = new_folder() + "/image.png";
  save_image(image, path);
  Decoded png;
  EXPECT_TRUE(png_image_begin_read_from_file(&png.info, path.c_str()));
  png.pixels.resize(PNG_IMAGE_SIZE(png.info));
  EXPECT_TRUE(
      png_image_finish_read(&png.info, nullptr, png.pixels.data(), 0, nullptr));
  return png;
}

TEST(ImageTest, WritesOneChannelAsGrey) {
  const Decoded png = save_and_decode(
      tensor(std::vector<uint8_t>{0, 1, 2, 128, 254, 255}, {1, 2, 3}));
  EXPECT_EQ(png.info.format, PNG_FORMAT_GRAY);
  EXPECT_EQ(png.info.height, 2);
  EXPECT_EQ(png.info.width, 3);
  EXPECT_THAT(png.pixels, ElementsAre(0, 1, 2, 128, 254, 255));
}

TEST(ImageTest, InterleavesThreeChannels) {
  const Decoded png = save_and_decode(tensor(
      std::vector<uint8_t>{10, 11, 12, 13, 20, 21, 22, 23, 30, 31, 32, 33},
      {3, 2, 2}));
  EXPECT_EQ(png.info.format, PNG_FORMAT_RGB);
  EXPECT_THAT(png.pixels,
              ElementsAre(10, 20, 30, 11, 21, 31, 12, 22, 32, 13, 23, 33));
}

TEST(ImageTest, RefusesWhatIsNoPicture) {
  const std::string folder = new_folder();
  const auto saving = [&](const Tensor& image) {
    return [=] { save_image(image, folder + "/image.png"); };
  };
  const TensorOptions bytes = {.dtype = DType::kUInt8};
  EXPECT_THAT(saving(Tensor()), fails_with("undefined"));
  EXPECT_THAT(saving(zeros({1, 2, 2})),
              fails_with("expected uint8", "is float32 [1, 2, 2]"));
  EXPECT_THAT(saving(zeros({4, 4, 3}, bytes)),
              fails_with("[3, H, W]", "is uint8 [4, 4, 3]"));
  EXPECT_THAT(saving(zeros({3, 4}, bytes)), fails_with("is uint8 [3, 4]"));
  EXPECT_THAT(saving(zeros({1, 0, 4}, bytes)),
              fails_with("a side must be", "[1, 0, 4]"));
  EXPECT_THAT(saving(zeros({1, 1, 1'000'001}, bytes)),
              fails_with("1 to 1000000 pixels"));
  EXPECT_THAT(names_in(folder), testing::IsEmpty());
}

}  // namespace
}  // namespace tandem::test
