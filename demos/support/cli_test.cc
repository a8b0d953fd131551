// Tests run_main() and the training flags together, as a demo uses them.
#include "demos/support/cli.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "absl/flags/flag.h"
#include "absl/flags/reflection.h"
#include "demos/support/training_flags.h"
#include "nn/io/test_files.h"

ABSL_FLAG(bool, explode, false, "Throws while training.");

namespace tandem::demos {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

struct Outcome {
  int status;
  std::string out, err;
  std::optional<TrainingFlags> flags;  // Set if training began.
};

int demo_main(std::vector<std::string> arguments, Outcome& outcome) {
  arguments.insert(arguments.begin(), "demo");
  std::vector<char*> argv(arguments.size());
  std::ranges::transform(arguments, argv.begin(),
                         [](std::string& word) { return word.data(); });
  return run_training_main(std::ssize(argv), argv.data(), "Trains a net.",
                           {.epochs = 3, .out = "out/demo"},
                           [&](const TrainingFlags& flags) {
                             outcome.flags = flags;
                             if (absl::GetFlag(FLAGS_explode)) {
                               throw Error("it exploded");
                             }
                           });
}

Outcome run_demo(const std::vector<std::string>& arguments) {
  const absl::FlagSaver restore_flags;
  Outcome outcome;
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  outcome.status = demo_main(arguments, outcome);
  outcome.out = testing::internal::GetCapturedStdout();
  outcome.err = testing::internal::GetCapturedStderr();
  return outcome;
}

class CliTest : public testing::Test {
 protected:
  CliTest() { setenv("BUILD_WORKING_DIRECTORY", here_.c_str(), 1); }

  static void expect_refused(const std::string& argument,
                             const std::string& message) {
    const Outcome outcome = run_demo({argument});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, testing::StartsWith("error: " + message));
    EXPECT_FALSE(outcome.flags);
  }

  const std::string here_ = test::new_folder();
};

TEST_F(CliTest, UsesTheDemosDefaults) {
  const Outcome outcome = run_demo({});
  EXPECT_EQ(outcome.status, 0);
  ASSERT_TRUE(outcome.flags);
  EXPECT_TRUE(outcome.flags->compiled);
  EXPECT_EQ(outcome.flags->total_steps(/*steps_per_epoch=*/100), 300);
  EXPECT_EQ(outcome.flags->data, "");
  EXPECT_EQ(outcome.flags->out, here_ + "/out/demo");
  EXPECT_THAT(test::names_in(here_ + "/out/demo"), IsEmpty());
}

TEST_F(CliTest, ReadsEachFlag) {
  std::filesystem::create_directory(here_ + "/my data");
  const Outcome outcome =
      run_demo({"--mode=eager", "--epochs", "2", "--steps=700", "--seed=9",
                "--data=my data", "--out=results"});
  ASSERT_TRUE(outcome.flags);
  EXPECT_FALSE(outcome.flags->compiled);
  EXPECT_EQ(outcome.flags->epochs, 2);
  EXPECT_EQ(outcome.flags->total_steps(/*steps_per_epoch=*/100), 700);
  EXPECT_EQ(outcome.flags->seed, 9);
  EXPECT_EQ(outcome.flags->data, here_ + "/my data");
  EXPECT_EQ(outcome.flags->out, here_ + "/results");
}

TEST_F(CliTest, HelpListsTheFlagsWithTheirTrueDefaults) {
  const Outcome outcome = run_demo({"--help"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::StartsWith("Trains a net.\n"));
  EXPECT_THAT(outcome.out, HasSubstr("--epochs (default: 3)\n"));
  EXPECT_THAT(outcome.out, HasSubstr("--out (default: out/demo)\n"));
  EXPECT_THAT(outcome.out, HasSubstr("Throws while training."));
  EXPECT_THAT(outcome.out, testing::Not(HasSubstr("flagfile")));
  EXPECT_THAT(test::names_in(here_), IsEmpty());
}

TEST_F(CliTest, NamesABadFlagAndItsValue) {
  expect_refused("--mode=fast",
                 "--mode must be compiled or eager, but is 'fast'");
  expect_refused("--epochs=0", "--epochs must be at least 1, but is 0");
  expect_refused("--steps=-5", "--steps must be at least 1, but is -5");
  expect_refused("--data=nowhere", "--data must be a folder, but is " + here_ +
                                       "/nowhere: No such");
  expect_refused("--out=", "--out must name a folder");
  expect_refused("eager", "unexpected argument 'eager'");
  EXPECT_THAT(test::names_in(here_), IsEmpty());
}

TEST_F(CliTest, RefusesAFileForAFolder) {
  test::write_file(here_ + "/file", "");
  expect_refused("--data=file", "--data must be a folder, but is " + here_ +
                                    "/file: it is a file");
  expect_refused("--out=file",
                 "--out: cannot create the folder " + here_ + "/file");
}

TEST_F(CliTest, RefusesAFolderThatTakesNoFiles) {
  // Not even root can make a file there.
  expect_refused("--out=/proc", "--out: cannot write to /proc");
}

TEST_F(CliTest, ExitsOnAMalformedFlag) {
  Outcome unused;
  EXPECT_EXIT(demo_main({"--epoch=1"}, unused), testing::ExitedWithCode(1),
              "flag 'epoch'");
  EXPECT_EXIT(demo_main({"--seed=-1"}, unused), testing::ExitedWithCode(1),
              "'-1'.*'seed'");
}

TEST_F(CliTest, ReportsAnException) {
  const Outcome outcome = run_demo({"--explode"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.err, "error: it exploded\n");
}

TEST_F(CliTest, ResolvesPathsAsTheUserMeantThem) {
  setenv("HOME", "/home/ada", 1);
  EXPECT_EQ(user_path("~/runs"), "/home/ada/runs");
  EXPECT_EQ(user_path("~runs"), here_ + "/~runs");
  EXPECT_EQ(user_path("/runs"), "/runs");
  unsetenv("BUILD_WORKING_DIRECTORY");
  EXPECT_EQ(user_path("runs"), std::filesystem::current_path() / "runs");
}

}  // namespace
}  // namespace tandem::demos
