// ImageFolder, and the transforms of pictures.
#include <filesystem>
#include <set>

#include "nn/io/test_files.h"
#include "nn/io/test_warnings.h"
#include "tests/ops/expect.h"

namespace tandem::data {
namespace {

using test::holds;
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
              testing::AllOf(testing::HasSubstr("top.png is in no class"),
                             testing::HasSubstr("\"notes\"")));
  EXPECT_THAT(ImageFolder(root + "crème brûlée").classes(), ElementsAre("."));
  EXPECT_THAT([&] { folder.image(3); },
              test::fails_with("dogs/z.JPEG is not a PNG or JPEG"));
  EXPECT_THAT([&] { folder.image(5); }, test::fails_with("index 5"));
  EXPECT_THAT([&] { ImageFolder(root + "notes"); },
              test::fails_with("no pictures in"));
  EXPECT_THAT([&] { ImageFolder(root + "absent"); },
              test::fails_with("absent: No such"));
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
  EXPECT_THAT([&] { resize(row, 0); }, test::fails_with("cannot get the size"));
  EXPECT_THAT([&] { resize(row, INT64_MAX); },
              test::fails_with("cannot get the size"));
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
              test::fails_with("do not fit in [1, 3, 4]"));
  EXPECT_THAT([&] { normalize(image, {0, 0}, {1}); },
              test::fails_with("2 numbers"));
}

}  // namespace
}  // namespace tandem::data
