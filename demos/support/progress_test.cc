#include "demos/support/progress.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "nn/io/test_files.h"

namespace tandem::demos {
namespace {

using std::chrono::seconds;

// Five steps of 64 images, two seconds apart.
void run_steps(std::FILE* out, int64_t total_steps) {
  Progress::Time now;
  Progress progress(total_steps, out, [&] { return now; });
  for (int step = 1; step <= 5; ++step) {
    now += seconds(2);
    progress.advance(64, "epoch 1/3", {{"d", 0.5}, {"g", step}});
  }
}

std::string logged(int64_t total_steps) {
  const std::string path = test::new_folder() + "/log";
  std::FILE* file = std::fopen(path.c_str(), "w");
  run_steps(file, total_steps);
  std::fclose(file);
  return test::read_file(path);
}

// What a pseudo-terminal of this width receives.
std::string drawn(uint16_t columns, const char* term = "xterm") {
  setenv("TERM", term, 1);
  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  EXPECT_TRUE(screen >= 0 && grantpt(screen) == 0 && unlockpt(screen) == 0);
  const winsize size = {.ws_row = 24, .ws_col = columns};
  ioctl(screen, TIOCSWINSZ, &size);
  std::FILE* terminal = fdopen(open(ptsname(screen), O_WRONLY | O_NOCTTY), "w");
  run_steps(terminal, 5);
  std::fclose(terminal);

  std::string text;
  for (char byte = 0; read(screen, &byte, 1) == 1;) {
    text += byte;
  }
  close(screen);
  return text;
}

TEST(ProgressTest, LogsTheFirstStepOneEveryFewSecondsAndTheLast) {
  EXPECT_EQ(logged(5),
            "epoch 1/3 1/5 d=0.500 g=1.000, 32 images/s, 0:08 left\n"
            "epoch 1/3 4/5 d=0.500 g=4.000, 32 images/s, 0:02 left\n"
            "epoch 1/3 5/5 d=0.500 g=5.000, 32 images/s, took 0:10\n");
}

TEST(ProgressTest, ShowsWhereARunStoppedEarly) {
  EXPECT_THAT(logged(2000),
              testing::EndsWith(
                  " 5/2000 d=0.500 g=5.000, 32 images/s, 1:06:30 left\n"));
}

TEST(ProgressTest, RedrawsInPlaceAndFillsTheWidth) {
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

TEST(ProgressTest, NeverWrapsOnANarrowTerminal) {
  EXPECT_THAT(drawn(22),
              testing::StartsWith("\repoch 1/3 1/5 d=0.500\x1b[K\r"));
}

TEST(ProgressTest, SendsNoEscapeCodesToADumbTerminal) {
  EXPECT_THAT(drawn(80, "dumb"),
              testing::StartsWith(
                  "epoch 1/3 1/5 d=0.500 g=1.000, 32 images/s, 0:08 left\r\n"));
}

}  // namespace
}  // namespace tandem::demos
