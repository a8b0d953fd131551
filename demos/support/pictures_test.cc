#include "demos/support/pictures.h"

#include <filesystem>

#include "demos/support/class_names.h"
#include "nn/io/test_files.h"
#include "nn/io/test_warnings.h"

namespace tandem::demos {
namespace {

using testing::ElementsAre;
using Names = std::vector<std::string>;

void add_picture(const std::string& path, char grey) {
  test::write_file(path, test::png_file(1, {{grey}}, {0}));
}

// With a picture in each of `folders`.
TrainingFlags data_of(const Names& folders) {
  const std::string root = test::new_folder();
  for (const std::string& folder : folders) {
    add_picture(std::filesystem::path(root) / folder / "1.png", 1);
  }
  return {.data = root, .out = root + "/out/demo"};
}

Names classes_of(const TrainingFlags& flags) {
  return open_labelled_pictures(flags).training.classes();
}

TEST(PicturesTest, HoldsOutEveryTenthOfAPlainFolder) {
  const std::string root = test::new_folder();
  for (char i = 0; i < 21; ++i) {
    add_picture(root + (i < 15 ? "/train/a/" : "/train/b/") +
                    static_cast<char>('a' + i) + ".png",
                i);
  }
  const auto [training, held_out] = open_labelled_pictures({.data = root});
  EXPECT_THAT(held_out.squares(1).to_vector<int>(), ElementsAre(0, 10, 20));
  EXPECT_EQ(training.size(), 18);
  EXPECT_THAT(training.classes(), ElementsAre("a", "b"));
  EXPECT_THAT([&] { classes_of({.data = root + "/train/a"}); },
              test::throws_with("two or more"));
  EXPECT_EQ(open_pictures({.data = root}).squares(4).shape(),
            Shape({21, 1, 4, 4}));

  // An unreadable picture is as good as deleted.
  test::write_file(root + "/train/b/z.jpg", "");
  EXPECT_THAT(test::warnings_of([&] {
                EXPECT_THAT(open_labelled_pictures({.data = root})
                                .test.squares(1)
                                .to_vector<int>(),
                            ElementsAre(0, 10, 20));
              }),
              testing::HasSubstr("b/z.jpg is empty"));
}

TEST(PicturesTest, MatchesTheClassesOfASplitFolderByName) {
  const std::vector<std::pair<std::string, std::string>> splits{
      {"train", "val"},
      {"Train", "Test"},
      {"training_set", "test_set"},
      {"Training", "Testing"},
      {"TrainSet", "ValSet"},
      {"seg_train/seg_train", "seg_test/seg_test"}};
  for (const auto& [one, other] : splits) {
    const TrainingFlags flags =
        data_of({one + "/ant", one + "/bee", other + "/bee", "predict"});
    const auto [training, tests] = open_labelled_pictures(flags);
    EXPECT_THAT(training.classes(), ElementsAre("ant", "bee")) << one;
    EXPECT_THAT(training.labels().to_vector<int>(), ElementsAre(0, 1));
    EXPECT_THAT(tests.labels().to_vector<int>(), ElementsAre(1));
    EXPECT_EQ(open_pictures(flags).size(), 2);
  }
  EXPECT_THAT(
      [] { classes_of(data_of({"train/ant", "train/bee", "val/wasp"})); },
      test::throws_with("wasp/1.png is of a class"));
}

TEST(PicturesTest, NamesTheFoldersOfAnUnclearSplit) {
  EXPECT_THAT(
      [] { classes_of(data_of({"train_images/a", "test/a", "extra"})); },
      test::throws_with(R"("test", "train_images")"));
  EXPECT_THAT(
      [] { classes_of(data_of({"trainA", "trainB", "testA", "testB"})); },
      test::throws_with(R"("testA", "testB", "trainA", "trainB")"));
  EXPECT_THAT([] { classes_of(data_of({"val", "test"})); },
              test::throws_with("cannot tell"));
  EXPECT_THAT(classes_of(data_of({"bus", "test tube", "train"})),
              ElementsAre("bus", "test tube", "train"));
}

TEST(PicturesTest, ClutterMakesNoClass) {
  const TrainingFlags flags = data_of({"a", "b", "."});
  test::write_file(flags.data + "/empty/notes.txt", "");
  add_picture(flags.out + "/samples.png", 1);
  add_picture(flags.data + "/runs/gan/samples.png", 1);
  test::write_file(flags.data + "/runs/gan/metrics.csv", "");
  EXPECT_THAT(classes_of(flags), ElementsAre("a", "b"));
  EXPECT_EQ(open_pictures(flags).size(), 3);
}

TEST(PicturesTest, AResumedRunKeepsItsClasses) {
  TrainingFlags flags = data_of({"a", "b", "c"});
  flags.resume = test::new_folder() + "/checkpoint.safetensors";
  const ClassNames classes{classes_of({.data = flags.data})};
  Checkpoint checkpoint;
  checkpoint.add(ClassNames::kPart, classes);
  checkpoint.save(flags.resume);

  std::filesystem::remove(flags.data + "/b/1.png");
  EXPECT_THAT(classes_of(flags), ElementsAre("a", "b", "c"));
  std::filesystem::rename(flags.data + "/a", flags.data + "/z");
  EXPECT_THAT([&] { classes_of(flags); },
              test::throws_with(R"("a", "b", "c", but)", R"("z")"));

  // This checkpoint names none. For the run that wrote it, each folder was one.
  Checkpoint().save(flags.resume);
  EXPECT_THAT(classes_of(flags), ElementsAre("b", "c", "z"));
  classes.save_text(std::filesystem::path(flags.resume).parent_path());
  EXPECT_THAT([&] { classes_of(flags); },
              test::throws_with("classes.txt is for"));
}

}  // namespace
}  // namespace tandem::demos
