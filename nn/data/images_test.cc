// ImageFolder, and the transforms of pictures.
#include <filesystem>
#include <set>

#include "nn/io/test_files.h"
#include "nn/io/test_warnings.h"
#include "tests/ops/expect.h"

namespace tandem::data {
namespace {

using test::holds;
using test::throws_with;
using testing::ElementsAre;

TEST(ImageFolder, FindsPicturesAmongClutter) {
  const std::string root = test::new_folder() + "/";
  const std::string png = test::png_file(1, {"\7"}, {0});
  for (const char* name :
       {"dogs/B.PNG", "dogs/a png.jpg", "dogs/deep/no extension",
        "crème brûlée/é.png", "top.png", "dogs/.ipynb_checkpoints/a.png",
        ".git/a.png", "__MACOSX/a.png"}) {
    test::write_file(root + name, png);
  }
  for (const char* name : {"dogs/Thumbs.db", "dogs/._a.jpg", ".DS_Store",
                           "notes/read.txt", "dogs/z.JPEG"}) {
    test::write_file(root + name, "junk");
  }
  std::filesystem::create_directory_symlink("..", root + "dogs/deep/loop");

  EXPECT_THAT([&] { ImageFolder{root}; },
              throws_with("the class \"notes\"", "has no pictures"));
  EXPECT_THAT(ImageFolder(root, {}, {.allow_empty = true}).classes(),
              ElementsAre("crème brûlée", "dogs", "notes"));
  EXPECT_THAT([&] { ImageFolder(root + "notes"); },
              throws_with("no pictures in"));
  std::filesystem::remove_all(root + "notes");

  const ImageFolder folder(root);
  EXPECT_THAT(folder.classes(), ElementsAre("crème brûlée", "dogs"));
  std::vector<std::string> found;
  for (const auto& [path, label] : folder.samples()) {
    found.push_back(std::to_string(label) + " " + path.substr(root.size()));
  }
  EXPECT_THAT(found, ElementsAre("0 crème brûlée/é.png", "1 dogs/B.PNG",
                                 "1 dogs/a png.jpg", "1 dogs/z.JPEG",
                                 "1 dogs/deep/no extension"));
  EXPECT_TRUE(holds(folder.image(2), {7, 7, 7}));
  EXPECT_TRUE(holds(ImageFolder(root, {.channels = 1}).image(4), {7}));
  EXPECT_TRUE(holds(folder.label(4), {1}));
  EXPECT_THAT(test::warnings_of([&] { ImageFolder{root}; }),
              testing::HasSubstr("top.png is in no class"));
  EXPECT_THAT(ImageFolder(root + "crème brûlée").classes(), ElementsAre("."));
  EXPECT_THAT([&] { folder.image(3); },
              throws_with("dogs/z.JPEG is not a PNG, JPEG"));
  EXPECT_THAT([&] { folder.image(5); }, throws_with("index 5"));
  EXPECT_THAT([&] { ImageFolder(root + "absent"); },
              throws_with("absent: No such"));
}

TEST(ImageFolder, KnowsEveryFormatByNameOrContents) {
  const std::string root = test::new_folder() + "/";
  for (const char* name :
       {"a.BMP", "a.gif", "a.pbm", "a.pnm", "a.tiff", "a.webp"}) {
    test::write_file(root + name, "");
  }
  test::write_file(root + "b", "P5 1 1 255\n\7");
  test::write_file(root + "notes", "P1 and P2 are the patients");
  const ImageFolder folder(root, {.channels = 1});
  ASSERT_EQ(folder.size(), 7);
  EXPECT_TRUE(holds(folder.image(6), {7}));
}

TEST(ImageFolder, HasTorchvisionsOrder) {
  const std::string root = test::new_folder() + "/";
  const std::vector<std::string> names{"c/z.png", "c/a/1.png", "c/a-b/1.png",
                                       "c/a/x/1.png", "c-d/1.png"};
  for (const std::string& name : names) {
    test::write_file(root + name, "");
  }
  const ImageFolder folder(root);
  std::vector<std::string> found;
  for (const auto& [path, label] : folder.samples()) {
    found.push_back(path.substr(root.size()));
  }
  EXPECT_EQ(found, names);
}

// The values are those of PyTorch's interpolate(antialias=True).
TEST(Transforms, ResizeAveragesWhenItShrinks) {
  const Tensor row = tensor({0, 10, 20, 70, 40, 50, 0}, {1, 1, 7});
  EXPECT_TRUE(holds(resize(row, {1, 3}), {8.571428, 46.47059, 30.00001}, 1e-6));
  EXPECT_TRUE(holds(resize(row.transpose(1, 2), {3, 1}),
                    {8.571428, 46.47059, 30.00001}, 1e-6));
  EXPECT_TRUE(
      holds(resize(tensor({0, 255}, {1, 1, 2}, {DType::kUInt8}), {1, 4}),
            {0, 64, 191, 255}));
  EXPECT_TRUE(
      holds(resize(tensor({0, 2, 4, 8}, {2, 2, 1}), {1, 2}), {1, 1, 6, 6}));
  EXPECT_EQ(resize(ones({3, 30, 20}), 8).shape(), Shape({3, 12, 8}));
  EXPECT_THAT([&] { resize(row, 0); }, throws_with("cannot get the size"));
  EXPECT_THAT([&] { resize(row, INT64_MAX); },
              throws_with("cannot get the size"));
}

// The gradients are those of PyTorch's interpolate(antialias=True).
TEST(Transforms, ResizeHasAGradient) {
  const Tensor x = arange(21).reshape({1, 3, 7}).sin().requires_grad_();
  for (const auto& [mode, slopes] :
       {std::pair(InterpolationMode::kBilinear,
                  std::vector{0.8973512, 1.0103979, 0.2727167, -0.4649645,
                              -0.4777425, -0.4905205, -0.3534141}),
        std::pair(InterpolationMode::kBicubic,
                  std::vector{1.0067506, 1.0581027, 0.2240278, -0.5267127,
                              -0.6328514, -0.4870893, -0.3277334})}) {
    const Tensor y = resize(x, {5, 3}, {mode});
    EXPECT_TRUE(
        holds(y, resize(x.detach(), {5, 3}, {mode}).to_vector<double>(), 1e-5));
    EXPECT_TRUE(holds(grad({y.square().sum()}, {x})[0][0][1], slopes, 1e-5));
  }
  const Tensor image = rand({3, 8, 8}, {.requires_grad = true});
  EXPECT_TRUE(color_jitter(random_resized_crop(image, 3), {0.1, 0.1, 0.1, 0.1})
                  .requires_grad());
}

TEST(Transforms, CropFlipAndNormalize) {
  const Tensor image = arange(12, {DType::kUInt8}).reshape({1, 3, 4});
  EXPECT_TRUE(holds(center_crop(image, {1, 2}), {5, 6}));
  EXPECT_TRUE(holds(hflip(image)[0][1], {7, 6, 5, 4}));
  EXPECT_TRUE(
      holds(normalize(full({2, 1, 1}, 51, {DType::kUInt8}), {0.1, 0.5}, {0.5}),
            {0.2, -0.6}, 1e-6));
  manual_seed(0);
  std::set<int> corners;
  for (int i = 0; i < 200; ++i) {
    corners.insert(random_hflip(random_crop(image, 2))[0][0][0].item<int>());
  }
  EXPECT_THAT(corners, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT([&] { random_crop(image, 4); },
              throws_with("do not fit in [1, 3, 4]"));
  EXPECT_THAT([&] { normalize(image, {0, 0}, {1}); }, throws_with("2 numbers"));
}

// The values are Pillow's.
TEST(Transforms, BicubicOvershootsButForBytes) {
  const ResizeOptions cubic{InterpolationMode::kBicubic};
  const Tensor edge = tensor({0, 0, 255, 255}, {1, 1, 4});
  EXPECT_TRUE(holds(resize(edge, {1, 6}, cubic),
                    {0, -15, 30.69444, 224.3056, 270, 255}, 1e-5));
  EXPECT_TRUE(holds(resize(edge.transpose(1, 2), {3, 1}, cubic),
                    {-14.5881, 127.5, 269.5881}, 1e-5));
  EXPECT_TRUE(holds(resize(edge.to(DType::kUInt8), {1, 6}, cubic),
                    {0, 0, 31, 224, 255, 255}));
}

TEST(Transforms, RandomResizedCropKeepsToItsAreasAndShapes) {
  // Each pixel holds its row and its column, so the corners show the part.
  const Tensor image =
      stack(meshgrid({arange(20.0, 60.0), arange(20.0, 80.0)}));
  const auto part = [&](const RandomResizedCropOptions& options) {
    const Tensor result = random_resized_crop(image, 60, options);
    EXPECT_EQ(result.shape(), Shape({2, 60, 60}));
    return (result.amax({1, 2}) - result.amin({1, 2}) + 1).to_vector<double>();
  };
  manual_seed(0);
  std::set<double> areas, ratios;
  for (int i = 0; i < 100; ++i) {
    const std::vector<double> size =
        part({.scale = {0.1, 0.3}, .ratio = {1, 2}});
    areas.insert(size[0] * size[1] / 2400);
    ratios.insert(size[1] / size[0]);
  }
  EXPECT_NEAR(*areas.begin(), 0.1, 0.02);
  EXPECT_NEAR(*areas.rbegin(), 0.3, 0.02);
  EXPECT_NEAR(*ratios.begin(), 1, 0.1);
  EXPECT_NEAR(*ratios.rbegin(), 2, 0.1);
  EXPECT_THAT(part({.scale = {1, 1}, .ratio = {0.5, 1}}), ElementsAre(40, 40));
  EXPECT_THAT(part({.scale = {1, 1}, .ratio = {3, 4}}), ElementsAre(20, 60));
  EXPECT_THAT([&] { part({.scale = {1, 0.5}}); },
              throws_with("scale must be", "(1, 0.5)"));
}

TEST(Transforms, FlipUpsideDown) {
  const Tensor image = arange(4).view({1, 2, 2});
  EXPECT_TRUE(holds(vflip(image), {2, 3, 0, 1}));
  EXPECT_TRUE(holds(random_vflip(image, 1), {2, 3, 0, 1}));
  EXPECT_TRUE(holds(random_vflip(image, 0), {0, 1, 2, 3}));
}

TEST(Transforms, AdjustColours) {
  const Tensor orange = tensor({200, 100, 0}, {3, 1, 1}, {DType::kUInt8});
  EXPECT_TRUE(holds(rgb_to_grayscale(orange, 3), {118, 118, 118}));
  EXPECT_TRUE(holds(adjust_brightness(orange, 1.5), {255, 150, 0}));
  EXPECT_TRUE(holds(adjust_saturation(orange, 0.5), {159, 109, 59}));
  EXPECT_TRUE(holds(adjust_hue(orange, 1.0 / 3), {0, 200, 100}));
  EXPECT_TRUE(holds(adjust_hue(orange, -1.0 / 12), {200, 0, 0}));
  EXPECT_TRUE(holds(adjust_hue(ones({3, 1, 1}), 0.2), {1, 1, 1}));
  // Each picture of a batch has a mean of its own.
  EXPECT_TRUE(holds(adjust_contrast(tensor({0, 1, 0.5, 1}, {2, 1, 1, 2}), 0.5),
                    {0.25, 0.75, 0.625, 0.875}));
  EXPECT_THAT([&] { adjust_hue(orange, 0.6); }, throws_with("0.6"));
  EXPECT_THAT([&] { adjust_contrast(ones({4, 1, 1}), 1); },
              throws_with("[4, 1, 1]"));
}

TEST(Transforms, ColorJitterDrawsFromItsRanges) {
  const Tensor red = tensor({0.25, 0, 0}, {3, 1, 1});
  manual_seed(0);
  Tensors bright, turned;
  for (int i = 0; i < 400; ++i) {
    bright.push_back(color_jitter(red, {.brightness = 2})[0]);
    turned.push_back(color_jitter(red, {.hue = 1.0 / 12}).flatten());
  }
  EXPECT_NEAR(stack(bright).min().item<double>(), 0, 0.04);
  EXPECT_NEAR(stack(bright).max().item<double>(), 0.75, 0.04);
  EXPECT_TRUE(holds(stack(turned).amax(0), {0.25, 0.125, 0.125}, 0.05));
  EXPECT_TRUE(holds(color_jitter(red, {}), {0.25, 0, 0}));
  EXPECT_THAT([&] { color_jitter(red, {.contrast = -1}); },
              throws_with("contrast must be"));
}

}  // namespace
}  // namespace tandem::data
