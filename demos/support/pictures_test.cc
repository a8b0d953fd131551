#include "demos/support/pictures.h"

#include "nn/io/test_files.h"

namespace tandem::demos {
namespace {

using testing::ElementsAre;

void add_picture(const std::string& path, char grey) {
  test::write_file(path, test::png_file(1, {{grey}}, {0}));
}

TEST(PicturesTest, HoldsOutEveryTenthOfAPlainFolder) {
  const std::string root = test::new_folder();
  for (char i = 0; i < 21; ++i) {
    add_picture(root + (i < 15 ? "/train/a/" : "/train/b/") +
                    static_cast<char>('a' + i) + ".png",
                i);
  }
  EXPECT_THAT(Pictures(root, Split::kTest).squares(1).to_vector<int>(),
              ElementsAre(0, 10, 20));
  EXPECT_EQ(Pictures(root, Split::kTrain).size(), 18);
  EXPECT_THAT(Pictures(root).classes(), ElementsAre("a", "b"));
  EXPECT_THAT([&] { Pictures(root + "/train/a", Split::kTrain); },
              test::fails_with("two or more"));
  EXPECT_EQ(Pictures(root).squares(4).shape(), Shape({21, 1, 4, 4}));
}

TEST(PicturesTest, MatchesTheClassesOfASplitFolderByName) {
  const std::string root = test::new_folder();
  for (const char* name :
       {"/train/ant/1.png", "/train/bee/1.png", "/val/bee/1.png"}) {
    add_picture(root + name, 1);
  }
  EXPECT_THAT(Pictures(root).labels().to_vector<int>(), ElementsAre(0, 1));
  EXPECT_THAT(Pictures(root, Split::kTest).labels().to_vector<int>(),
              ElementsAre(1));
  add_picture(root + "/val/wasp/1.png", 1);
  EXPECT_THAT([&] { Pictures(root, Split::kTest); },
              test::fails_with("wasp/1.png is of a class"));
}

}  // namespace
}  // namespace tandem::demos
