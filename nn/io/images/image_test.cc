#include "nn/io/image.h"

#include <gtest/gtest.h>
#include <png.h>

#include <cmath>

#include "autograd/factories.h"
#include "nn/io/test_files.h"
#include "nn/io/test_warnings.h"

namespace tandem::test {
namespace {

using testing::ElementsAre;

constexpr size_t kEndChunkBytes = 12;  // Of a PNG.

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
  EXPECT_THAT(saving(Tensor()), throws_with("undefined"));
  EXPECT_THAT(saving(zeros({1, 2, 2}, {DType::kInt64})),
              throws_with("expected uint8", "is int64 [1, 2, 2]"));
  EXPECT_THAT(saving(zeros({4, 4, 3}, bytes)),
              throws_with("[3, H, W]", "is uint8 [4, 4, 3]"));
  EXPECT_THAT(saving(zeros({3, 4}, bytes)), throws_with("is uint8 [3, 4]"));
  EXPECT_THAT(saving(zeros({1, 0, 4}, bytes)),
              throws_with("a side must be", "[1, 0, 4]"));
  EXPECT_THAT(saving(zeros({1, 1, 1'000'001}, bytes)),
              throws_with("1 to 1000000 pixels"));
  EXPECT_THAT(names_in(folder), testing::IsEmpty());
}

TEST(ImageTest, RoundsAndClampsRealNumbers) {
  const Decoded png = save_and_decode(tensor({-1, 0.5, NAN, INFINITY}, {1, 4}));
  EXPECT_THAT(png.pixels,
              ElementsAre(0, 0, 0, 128, 128, 128, 0, 0, 0, 255, 255, 255));
  EXPECT_EQ(save_and_decode(zeros({9, 1, 2, 3})).info.width, 2 + 8 * 5);
}

TEST(ImageTest, TakesAFourthChannelAsAlpha) {
  const Decoded png = save_and_decode(tensor({0, 0.2, 1, 0.4}, {4, 1, 1}));
  EXPECT_EQ(png.info.format, PNG_FORMAT_RGBA);
  EXPECT_THAT(png.pixels, ElementsAre(0, 51, 255, 102));
  EXPECT_THAT([] { save_image(zeros({8, 8, 3}), "unused.png"); },
              throws_with("1, 3 or 4 channels", "are float32 [8, 8, 3]"));
}

TEST(MakeGridTest, LaysImagesOutInRows) {
  const Tensor images =
      tensor({1, 2, 3, 4, 5, 6}, {3, 1, 1, 2}, {.requires_grad = true});
  const Tensor grid =
      make_grid(images, {.nrow = 2, .padding = 1, .pad_value = 9});
  EXPECT_EQ(grid.shape(), Shape({3, 5, 7}));
  EXPECT_FALSE(grid.requires_grad());
  EXPECT_THAT(grid[2].to_vector<int>(), ElementsAre(9, 9, 9, 9, 9, 9, 9,  //
                                                    9, 1, 2, 9, 3, 4, 9,  //
                                                    9, 9, 9, 9, 9, 9, 9,  //
                                                    9, 5, 6, 9, 9, 9, 9,  //
                                                    9, 9, 9, 9, 9, 9, 9));
  EXPECT_EQ(make_grid(images[0]).shape(), Shape({3, 1, 2}));
  EXPECT_EQ(make_grid(images.unbind()).shape(), Shape({3, 5, 14}));
  EXPECT_THAT([&] { make_grid(images, {.nrow = 0}); }, throws_with("nrow"));
  EXPECT_THAT([&] { make_grid(images.flatten()); }, throws_with("got [6]"));
  EXPECT_THAT([&] { make_grid(images, {.value_range = {1, 0}}); },
              throws_with("is {1, 0}"));
}

TEST(MakeGridTest, Normalizes) {
  const auto values = [](MakeGridOptions options) {
    options.padding = 0;
    options.normalize = true;
    return make_grid(tensor({-1, 0, 1, 3}, {2, 1, 1, 2}), options)[0]
        .to_vector<float>();
  };
  EXPECT_THAT(values({}), ElementsAre(0, 0.25, 0.5, 1));
  EXPECT_THAT(values({.scale_each = true}), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(values({.value_range = {0, 2}}), ElementsAre(0, 0, 0.5, 1));
}

using std::string_literals::operator""s;

Tensor decoded(const std::string& bytes, int64_t channels = 3) {
  const std::string path = new_folder() + "/picture.jpg";
  write_file(path, bytes);
  return load_image(path, {channels});
}

// Pixel by pixel.
std::vector<int> pixels_of(const Tensor& image) {
  return image.permute({1, 2, 0}).to_vector<int>();
}

TEST(LoadImageTest, ReadsEveryKindOfPng) {
  for (bool interlaced : {false, true}) {
    const auto two_pixels = [&](int type, int depth, const std::string& row) {
      return pixels_of(decoded(png_file(2, {row}, {type, depth, interlaced})));
    };
    EXPECT_THAT(two_pixels(0, 1, "\x40"), ElementsAre(0, 0, 0, 255, 255, 255));
    EXPECT_THAT(two_pixels(0, 4, "\x1f"),
                ElementsAre(17, 17, 17, 255, 255, 255));
    EXPECT_THAT(two_pixels(0, 16, "\x80\x80\x01\xff"),
                ElementsAre(128, 128, 128, 2, 2, 2));
    EXPECT_THAT(two_pixels(2, 8, "\1\2\3\4\5\6"),
                ElementsAre(1, 2, 3, 4, 5, 6));
    EXPECT_THAT(two_pixels(3, 2, "\x30"), ElementsAre(0, 0, 255, 3, 6, 252));
    EXPECT_THAT(two_pixels(4, 8, "\7\0\x09\x80"s),
                ElementsAre(7, 7, 7, 9, 9, 9));
    EXPECT_THAT(two_pixels(6, 8, "\1\2\3\0\4\5\6\7"s),
                ElementsAre(1, 2, 3, 4, 5, 6));
    const Tensor tall =
        decoded(png_file(2, {"\1\2", "\3\4", "\5\6"}, {0, 8, interlaced}), 1);
    EXPECT_EQ(tall.shape(), Shape({1, 3, 2}));
    EXPECT_THAT(pixels_of(tall), ElementsAre(1, 2, 3, 4, 5, 6));
  }
  EXPECT_THAT(pixels_of(decoded(png_file(2, {"\xff\0\0\0\xff\0"s}, {2}), 1)),
              ElementsAre(76, 150));
}

TEST(LoadImageTest, ReadsEveryKindOfJpeg) {
  for (bool progressive : {false, true}) {
    const auto expect = [&](const std::vector<uint8_t>& stored,
                            const std::vector<double>& rgb) {
      const Tensor image = decoded(jpeg_file(19, 11, stored, progressive));
      EXPECT_EQ(image.shape(), Shape({3, 11, 19}));
      EXPECT_THAT(image.select(2, 18).select(1, 10).to_vector<double>(),
                  testing::Pointwise(testing::DoubleNear(1), rgb));
    };
    expect({90}, {90, 90, 90});
    expect({200, 30, 100}, {200, 30, 100});
    expect({255, 100, 0, 204}, {204, 80, 0});
  }
}

// Pillow wrote these from 3 by 2 pixels, whose bytes are 10, 20 ... 180. The
// last three have the EXIF orientation 6. tests/pytorch/files tries many more.
constexpr const char* kSixStem = "nn/io/testdata/six.";

TEST(LoadImageTest, ReadsTheOtherFormatsWholeOrNotAtAll) {
  for (const char* extension : {"bmp", "gif", "ppm", "tif", "webp"}) {
    const std::string bytes = read_file(std::string(kSixStem) + extension);
    EXPECT_EQ(decoded(bytes).shape(), Shape({3, 2, 3})) << extension;
    EXPECT_EQ(pixels_of(decoded(bytes)), arange(10, 190, 10).to_vector<int>())
        << extension;
    for (size_t size = 20; size < bytes.size() - 10; size += 3) {
      EXPECT_THAT([&] { decoded(bytes.substr(0, size)); },
                  throws_with("picture.jpg", "cut off"))
          << extension << " " << size;
    }
  }
  EXPECT_THAT(pixels_of(decoded("P1 2 1 1 0\n", 1)), ElementsAre(0, 255));
  EXPECT_THAT(pixels_of(decoded("P5 2 1 1023\n\3\xff\1\0"s, 1)),
              ElementsAre(255, 64));
  std::string gif = read_file(std::string(kSixStem) + "gif");
  EXPECT_THAT([&] { decoded(gif.replace(6, 4, "\0\x40\0\x40"s)); },
              throws_with("16384 by 16384", "over the limit"));
}

std::string little_endian_words(std::initializer_list<uint32_t> words) {
  return {reinterpret_cast<const char*>(words.begin()), 4 * words.size()};
}

// Of 2 by 1 pixels. `table` is a palette or masks.
std::string bmp_file(uint32_t bits, uint32_t compression,
                     const std::string& table, const std::string& pixels,
                     uint32_t gap = 0) {
  const uint32_t start = 54 + table.size() + gap, size = pixels.size();
  const uint32_t colors = bits <= 8 ? table.size() / 4 : 0;
  return "BM" +
         little_endian_words({start + size, 0, start, 40, 2, 1, bits << 16 | 1,
                              compression, size, 0, 0, colors, 0}) +
         table + std::string(gap, 0) + pixels;
}

TEST(LoadImageTest, ReadsEveryKindOfBmp) {
  const std::string palette = little_endian_words({0x010203, 0x040506});
  EXPECT_THAT(pixels_of(decoded(bmp_file(8, 0, palette, "\1\0\0\0"s, 512))),
              ElementsAre(4, 5, 6, 1, 2, 3));
  EXPECT_THAT(pixels_of(decoded(bmp_file(8, 1, palette, "\2\1\0\1"s))),
              ElementsAre(4, 5, 6, 4, 5, 6));
  EXPECT_THAT(pixels_of(decoded(bmp_file(16, 0, "", "\x00\x7c\x10\x02"s))),
              ElementsAre(255, 0, 0, 0, 131, 131));
  const std::string masks = little_endian_words({0xf800, 0x7e0, 0x1f});
  EXPECT_THAT(pixels_of(decoded(bmp_file(16, 3, masks, "\x00\xf8\xe0\x07"s))),
              ElementsAre(255, 0, 0, 0, 255, 0));
}

// A grey picture of 2 by 2 pixels in one uncompressed tile, whose bytes count
// up.
std::string tiled_tiff(uint32_t samples, uint32_t side, uint32_t format = 1) {
  std::string file =
      "II*\0"s + little_endian_words({8 + side * side * samples});
  for (uint32_t i = 0; i < side * side * samples; ++i) {
    file += static_cast<char>(i);
  }
  std::vector<std::array<uint32_t, 2>> tags{
      {256, 2},    {257, 2},       {258, 8},
      {262, 1},    {277, samples}, {322, side},
      {323, side}, {324, 8},       {325, side * side * samples},
      {338, 2},    {339, format}};
  if (samples == 1) {
    tags.erase(tags.end() - 2);  // The kind of alpha.
  }
  file += {static_cast<char>(tags.size()), 0};
  for (const auto& [tag, value] : tags) {
    file += little_endian_words({3 << 16 | tag, 1, value});
  }
  return file + little_endian_words({0});
}

TEST(LoadImageTest, ReadsTiledTiffs) {
  EXPECT_THAT(pixels_of(decoded(tiled_tiff(1, 48), 1)),
              ElementsAre(0, 1, 48, 49));
  EXPECT_THAT(pixels_of(decoded(tiled_tiff(2, 32), 1)),
              ElementsAre(0, 2, 64, 66));
  EXPECT_THAT([] { decoded(tiled_tiff(1, 16, 2)); },
              throws_with("signed or real"));
}

TEST(LoadImageTest, ReadsEveryKindOfPnm) {
  for (const char* ending : {"", "\n"}) {  // Its first pixels are a space.
    EXPECT_THAT(pixels_of(decoded("P4\n3 2\n\x20\x40"s + ending, 1)),
                ElementsAre(255, 255, 0, 255, 0, 255));
  }
  EXPECT_THAT(pixels_of(decoded("P1 3 1 010", 1)), ElementsAre(255, 0, 255));
  EXPECT_THAT(pixels_of(decoded("P5 20 1 15\n" + std::string(20, 7), 1)),
              testing::Each(119));
  EXPECT_THAT([] { decoded("P2 2 1 9 1 x"); }, throws_with("not a number"));
}

TEST(LoadImageTest, TurnsAPhotographUprightOnRequest) {
  for (const char* extension : {"jpg", "png", "webp"}) {
    const std::string path = std::string(kSixStem) + extension;
    const Tensor stored = load_image(path);
    const Tensor upright = load_image(path, {.apply_exif_orientation = true});
    ASSERT_EQ(stored.shape(), Shape({3, 2, 3})) << extension;
    ASSERT_EQ(upright.shape(), Shape({3, 3, 2})) << extension;
    // Turned clockwise, the bottom row becomes the left column.
    EXPECT_EQ(upright.select(2, 0).to_vector<int>(),
              stored.select(1, 1).to_vector<int>());
  }
}

TEST(LoadImageTest, NeedsNothingAfterThePixelsOfAPng) {
  for (bool interlaced : {false, true}) {
    const std::string png = png_file(2, {"\1\2", "\3\4"}, {0, 8, interlaced});
    for (size_t lost = 1; lost <= kEndChunkBytes; ++lost) {
      EXPECT_THAT(pixels_of(decoded(png.substr(0, png.size() - lost), 1)),
                  ElementsAre(1, 2, 3, 4));
    }
  }
}

TEST(LoadImageTest, WarnsOfADamagedJpeg) {
  const auto expect = [](const std::string& bytes, const char* cause) {
    EXPECT_THAT(warnings_of([&] {
                  EXPECT_EQ(decoded(bytes).shape(), Shape({3, 64, 64}));
                }),
                testing::AllOf(testing::HasSubstr("picture.jpg is damaged"),
                               testing::HasSubstr(cause)));
  };
  for (bool progressive : {false, true}) {
    const std::string jpeg = jpeg_file(64, 64, {1, 2, 3}, progressive);
    const size_t end = jpeg.size() - 2;
    EXPECT_EQ(warnings_of([&] { decoded(jpeg + "trailer"); }), "");
    expect(std::string(jpeg).erase(end - 1, 1), "premature end");
    expect(std::string(jpeg).insert(end, 20, 'x'), "extraneous bytes");
  }
}

TEST(LoadImageTest, NamesWhatItRefuses) {
  const auto expect = [](const std::string& bytes, const char* cause) {
    EXPECT_THAT([&] { decoded(bytes); }, throws_with("picture.jpg", cause));
  };
  std::string png = png_file(2, {"ab", "cd"}, {0});
  for (size_t size = 4; size < png.size() - kEndChunkBytes; ++size) {
    expect(png.substr(0, size), "is cut off");
  }
  png[png.find("IDAT") + 8] ^= 1;
  expect(png, "corrupt PNG");

  for (bool progressive : {false, true}) {
    std::string jpeg = jpeg_file(64, 64, {1, 2, 3}, progressive);
    expect(jpeg.substr(0, 100), "is cut off");
    expect(jpeg.substr(0, jpeg.size() - 12), "is cut off");
    const size_t sizes = jpeg.find(progressive ? "\xff\xc2" : "\xff\xc0") + 5;
    expect(jpeg.replace(sizes, 4, "\x30\x30\x30\x30"), "bytes cannot hold");
    expect(jpeg.replace(sizes, 4, "\xf0\xf0\xf0\xf0"), "over the limit");
  }
  const std::string wide =
      png_file(4000, std::vector(400, std::string(4000, 'x')), {0});
  expect(wide.substr(0, 100),
         "4000 by 400 pixels, which its 100 bytes cannot hold");
  expect("BMW is no picture, though it starts as one", "is not a PNG, JPEG");
  expect("<!doctype html>", "HTML");
  expect("", "is empty");
}

}  // namespace
}  // namespace tandem::test
