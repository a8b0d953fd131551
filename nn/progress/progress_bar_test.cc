#include "nn/progress/progress_bar.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "nn/io/test_files.h"

namespace tandem {
namespace {

using Use = std::function<void(std::FILE*)>;

// Five steps of 64 images, two seconds apart.
Use five_steps_of(int64_t total) {
  return [total](std::FILE* out) {
    double now = 0;
    ProgressBar bar(total, {.desc = "epoch 1/3",
                            .file = out,
                            .unit = "images",
                            .clock = [&] { return now; }});
    for (int step = 1; step <= 5; ++step) {
      now += 2;
      bar.set_postfix({{"d", 0.5}, {"g", step}});
      bar.update(1, 64);
    }
  };
}

std::string logged(const Use& use) {
  const std::string path = test::new_folder() + "/log";
  std::FILE* file = std::fopen(path.c_str(), "w");
  use(file);
  std::fclose(file);
  return test::read_file(path);
}

// What a pseudo-terminal of this width receives.
std::string drawn(uint16_t columns, const char* term = "xterm",
                  const Use& use = five_steps_of(5)) {
  setenv("TERM", term, 1);
  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  EXPECT_TRUE(screen >= 0 && grantpt(screen) == 0 && unlockpt(screen) == 0);
  const winsize size = {.ws_row = 24, .ws_col = columns};
  ioctl(screen, TIOCSWINSZ, &size);
  std::FILE* terminal = fdopen(open(ptsname(screen), O_WRONLY | O_NOCTTY), "w");
  use(terminal);
  std::fclose(terminal);

  std::string text;
  for (char byte = 0; read(screen, &byte, 1) == 1;) {
    text += byte;
  }
  close(screen);
  return text;
}

TEST(ProgressBar, LogsTheFirstStepOneEveryFewSecondsAndTheLast) {
  EXPECT_EQ(logged(five_steps_of(5)),
            "epoch 1/3 1/5 d=0.500 g=1.000, 32 images/s, 0:08 left\n"
            "epoch 1/3 4/5 d=0.500 g=4.000, 32 images/s, 0:02 left\n"
            "epoch 1/3 5/5 d=0.500 g=5.000, 32 images/s, took 0:10\n");
}

TEST(ProgressBar, ShowsWhereARunStoppedEarly) {
  EXPECT_THAT(logged(five_steps_of(2000)),
              testing::EndsWith(
                  " 5/2000 d=0.500 g=5.000, 32 images/s, 1:06:30 left\n"));
}

TEST(ProgressBar, RedrawsInPlaceAndFillsTheWidth) {
  EXPECT_EQ(drawn(67),
            "\repoch 1/3 [##--------] 1/5 d=0.500 g=1.000, 32 images/s, 0:08 "
            "left\x1b[K"
            "\repoch 1/3 [####------] 2/5 d=0.500 g=2.000, 32 images/s, 0:06 "
            "left\x1b[K"
            "\repoch 1/3 [######----] 3/5 d=0.500 g=3.000, 32 images/s, 0:04 "
            "left\x1b[K"
            "\repoch 1/3 [########--] 4/5 d=0.500 g=4.000, 32 images/s, 0:02 "
            "left\x1b[K"
            "\repoch 1/3 [##########] 5/5 d=0.500 g=5.000, 32 images/s, took "
            "0:10\x1b[K\r\n");
}

TEST(ProgressBar, NeverWrapsOnANarrowTerminal) {
  EXPECT_THAT(drawn(22),
              testing::StartsWith("\repoch 1/3 1/5 d=0.500\x1b[K\r"));
}

TEST(ProgressBar, SendsNoEscapeCodesToADumbTerminal) {
  EXPECT_THAT(drawn(80, "dumb"),
              testing::StartsWith(
                  "epoch 1/3 1/5 d=0.500 g=1.000, 32 images/s, 0:08 left\r\n"));
}

TEST(ProgressBar, LeavesEarlierStepsOutOfTheSpeed) {
  const auto resume = [](std::FILE* out) {
    double now = 0;
    ProgressBar bar(20,
                    {.file = out, .initial = 10, .clock = [&] { return now; }});
    now = 8;
    bar.set_postfix({{"lr", 3e-4}});
    bar.update(2);
    EXPECT_THAT([&] { bar.update(-1); }, test::throws_with("-1 steps"));
  };
  EXPECT_EQ(logged(resume), "12/20 lr=3.00e-04, 0.25 it/s, 0:32 left\n");
  EXPECT_THAT([] { ProgressBar(-1); }, test::throws_with("negative"));
}

TEST(ProgressBar, WritesAboveTheBarAndKeepsItToOneLine) {
  const auto use = [](std::FILE* out) {
    ProgressBar bar(9, {.desc = "a\nb é", .file = out});
    bar.update();
    bar.write("100%s");
  };
  EXPECT_EQ(drawn(6, "xterm", use),
            "\ra b \x1b[K\r\x1b[K100%s\r\n\ra b \x1b[K\r\n");
}

TEST(ProgressBar, ShowsNothingIfDisabled) {
  EXPECT_EQ(logged([](std::FILE* out) {
              ProgressBar(1, {.file = out, .disable = true}).update();
            }),
            "");
}

}  // namespace
}  // namespace tandem
