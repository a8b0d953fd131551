#include "demos/support/text.h"

#include <filesystem>

#include "nn/io/test_files.h"

namespace tandem::demos {
namespace {

using test::throws_with;

std::string loaded(const std::string& contents) {
  const std::string path = test::new_folder() + "/text";
  test::write_file(path, contents);
  const std::vector<uint8_t> bytes = load_text(path, 3).to_vector<uint8_t>();
  return {bytes.begin(), bytes.end()};
}

TEST(Text, IsTheSameHoweverAnEditorSavedIt) {
  for (const char* saved : {"é\n\nz\n", "é\r\n\r\nz\r\n", "é\r\rz\r", "é\n\nz",
                            "\xEF\xBB\xBFé\n\nz\n"}) {
    EXPECT_EQ(loaded(saved), "é\n\nz\n");
  }
  EXPECT_EQ(loaded("caf\xE9\n"), "caf\xE9\n");
}

TEST(Text, NamesWhatIsWrongWithAFile) {
  EXPECT_THAT([] { loaded(""); }, throws_with("has 0 bytes", "at least 3"));
  EXPECT_THAT([] { loaded({"\xFF\xFEh\0i\0", 6}); }, throws_with("UTF-16"));
  const std::string huge = test::new_folder() + "/huge";
  EXPECT_THAT([&] { load_text(huge, 1); }, throws_with(huge, "No such file"));
  test::write_file(huge, "text");
  std::filesystem::resize_file(huge, (1 << 30) + 1);
  EXPECT_THAT([&] { load_text(huge, 1); }, throws_with("larger than 1 GiB"));
  std::filesystem::remove(huge);
}

TEST(Text, ByDefaultIsTandemsSources) {
  const std::string shown =
      save_text(load_text("", 500'000), test::new_folder() + "/all");
  EXPECT_NE(shown.find("class Tensor {"), std::string::npos);
}

TEST(Text, IsSavedAsItIsAndShownWithoutControlCodes) {
  const std::string path = test::new_folder() + "/sample";
  const std::string text = "é\t\x1b[2J\xC2\x9B\xFF\n\xE2\x82";
  const std::vector<uint8_t> bytes(text.begin(), text.end());
  EXPECT_EQ(save_text(tensor(bytes, {std::ssize(bytes)}), path),
            "é\t?[2J??\n??");
  EXPECT_EQ(test::read_file(path), text);
}

}  // namespace
}  // namespace tandem::demos
