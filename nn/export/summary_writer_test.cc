// tests/pytorch/export reads such logs with TensorBoard itself.
#include "nn/export/summary_writer.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>

#include "events.pb.h"
#include "nn/io/test_files.h"
#include "tandem.h"
#include "tensor/fail.h"

namespace tandem::test {
namespace {

using internal::events::Event;
using testing::ElementsAre;

// Bit by bit, from Castagnoli's polynomial.
uint32_t masked_crc(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) {
      crc = crc >> 1 ^ (crc % 2 == 1 ? 0x82f63b78 : 0);
    }
  }
  return (~crc >> 15 | ~crc << 17) + 0xa282ead8;
}

template <class T>
T number_at(const std::string& bytes, size_t place) {
  T number = 0;
  const std::string field = bytes.substr(place, sizeof number);
  std::memcpy(&number, field.data(), field.size());
  return number;
}

// Of all the files, in the order of their names.
std::vector<Event> events_in(const std::string& folder) {
  std::vector<Event> events;
  std::vector<std::string> names = names_in(folder);
  std::ranges::sort(names);
  for (const std::string& name : names) {
    EXPECT_THAT(name, testing::StartsWith("events.out.tfevents."));
    const std::string bytes = read_file(internal::concat(folder, "/", name));
    for (size_t at = 0; at < bytes.size();) {
      const std::string record =
          bytes.substr(at + 12, number_at<uint64_t>(bytes, at));
      EXPECT_EQ(number_at<uint32_t>(bytes, at + 8),
                masked_crc(bytes.substr(at, 8)));
      at += 16 + record.size();
      EXPECT_EQ(number_at<uint32_t>(bytes, at - 4), masked_crc(record));
      EXPECT_TRUE(events.emplace_back().ParseFromString(record));
    }
  }
  return events;
}

TEST(SummaryWriter, AKilledRunKeepsItsLogAndTheNextContinuesIt) {
  const std::string folder = new_folder() + "/runs/a";
  const auto killed_run = [&] {
    SummaryWriter writer(folder);
    writer.add_scalar("loss", 0.5, 7);
    raise(SIGKILL);
  };
  EXPECT_EXIT(killed_run(), testing::KilledBySignal(SIGKILL), "");
  SummaryWriter(folder, {.purge_step = 5}).add_scalar("loss", full({1}, 3), 5);

  const std::vector<Event> events = events_in(folder);
  ASSERT_EQ(events.size(), 6);
  EXPECT_EQ(events[0].file_version(), "brain.Event:2");
  EXPECT_EQ(events[1].step(), 7);
  EXPECT_EQ(events[1].summary().value().scalar(), 0.5);
  EXPECT_TRUE(events[4].has_session());
  EXPECT_EQ(events[4].step(), 5);
  EXPECT_EQ(events[5].summary().value().scalar(), 3);
}

TEST(SummaryWriter, AFailedWriteLeavesNoHalfRecord) {
  const std::string folder = new_folder();
  SummaryWriter writer(folder);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1000, usual.rlim_max};
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THROW(writer.add_text("long", std::string(2000, 'x')), FileError);
  setrlimit(RLIMIT_FSIZE, &usual);
  writer.add_text("short", "é");
  const std::vector<Event> events = events_in(folder);
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[1].summary().value().text().text(), "é");
}

TEST(SummaryWriter, LaysImagesOutInRowsOfEight) {
  const std::string folder = new_folder(), png = new_folder() + "/grid.png";
  SummaryWriter(folder).add_images(
      "x", tensor({-1, 0.5, 2, NAN, 0, 0, 0, 0.2, 1}, {9, 1, 1, 1}));
  write_file(png, events_in(folder).at(1).summary().value().image().png());
  const Tensor grid = load_image(png, {.channels = 1});
  EXPECT_EQ(grid.shape(), Shape({1, 2, 8}));
  EXPECT_THAT(grid.to_vector<int>(), ElementsAre(0, 127, 255, 0, 0, 0, 0, 51,
                                                 255, 0, 0, 0, 0, 0, 0, 0));
}

TEST(SummaryWriter, KeepsAnImagesAlpha) {
  const std::string folder = new_folder(), png = new_folder() + "/image.png";
  SummaryWriter writer(folder);
  writer.add_image("rgba", tensor({0, 0.2, 1, 0.5}, {4, 1, 1}));
  writer.add_images("grey", tensor({0.2, 0.5}, {1, 1, 2}), 0, {"hwc"});
  const std::vector<Event> events = events_in(folder);
  constexpr size_t kColourType = 25;  // Its place in a PNG.
  const auto expect = [&](size_t i, int type, const std::vector<int>& rgb) {
    const std::string& bytes = events.at(i).summary().value().image().png();
    EXPECT_EQ(bytes.at(kColourType), type);
    write_file(png, bytes);
    EXPECT_EQ(load_image(png).to_vector<int>(), rgb);
  };
  expect(1, 6, {0, 51, 255});
  expect(2, 4, {51, 51, 51});
}

TEST(SummaryWriter, CountsTheFiniteValuesOfAHistogram) {
  const std::string folder = new_folder();
  int warnings = 0;
  const WarningHandler usual =
      set_warning_handler([&](const Warning&) { ++warnings; });
  SummaryWriter(folder).add_histogram(
      "w", tensor({0, 1, 1.5, 3, INFINITY}, {5}), 0, {.bins = 3});
  set_warning_handler(usual);
  const auto histogram = events_in(folder).at(1).summary().value().histogram();
  EXPECT_THAT(histogram.right_edges(), ElementsAre(1, 2, 3));
  EXPECT_THAT(histogram.counts(), ElementsAre(1, 2, 1));
  EXPECT_EQ(histogram.sum(), 5.5);
  EXPECT_EQ(warnings, 1);
}

TEST(SummaryWriter, NamesWhatIsWrong) {
  const std::string folder = new_folder();
  SummaryWriter writer(folder);
  EXPECT_THAT([&] { writer.add_scalar("a", ones({2})); },
              throws_with("one number", "[2]"));
  EXPECT_THAT([&] { writer.add_scalar("caf\xe9", 1); },
              throws_with("not UTF-8"));
  EXPECT_THAT([&] { writer.add_image("a", ones({5, 5, 3})); },
              throws_with("CHW", "[5, 5, 3]"));
  EXPECT_THAT([&] { writer.add_image("a", ones({3, 5, 5}), 0, {"CWW"}); },
              throws_with("CWW"));
  EXPECT_THAT([&] { writer.add_histogram("a", ones({0})); },
              throws_with("no values"));
  EXPECT_THAT([&] { writer.add_audio("a", ones({2, 9})); },
              throws_with("[2, 9]"));
  writer.close();
  EXPECT_THAT([&] { writer.add_scalar("a", 1); }, throws_with("closed"));
  EXPECT_EQ(events_in(folder).size(), 1);
  write_file(folder + "/file", "");
  EXPECT_THAT([&] { return SummaryWriter(folder + "/file/runs"); },
              throws_with("/file/runs", "Not a directory"));
}

}  // namespace
}  // namespace tandem::test
