// Each case runs in a process of its own, with little address space to spare.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "nn/io/test_files.h"
#include "tandem.h"

namespace tandem::test {
namespace {

constexpr int64_t kMiB = 1 << 20;

void leave_spare(int64_t bytes) {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit limit = {};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = pages * getpagesize() + bytes;
  setrlimit(RLIMIT_AS, &limit);
}

// Prints "fitted" or the Error. Any other exception aborts.
[[noreturn]] void attempt(const std::function<void()>& action) {
  leave_spare(16 * kMiB);
  try {
    action();
    std::cerr << "fitted";
  } catch (const Error& error) {
    std::cerr << error.what();
  }
  _exit(0);
}

class OutOfMemory : public testing::Test {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "AddressSanitizer ends a program that runs out of memory";
#endif
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }

  static void expect(const char* outcome, const std::function<void()>& action) {
    EXPECT_EXIT(attempt(action), testing::ExitedWithCode(0), outcome);
  }

  const std::string path_ = new_folder() + "/file";
};

TEST_F(OutOfMemory, SavingNeedsNoRoomForACopy) {
  nn::Linear model(ones({4096, 3072}).transpose(0, 1).detach());
  Checkpoint checkpoint;
  checkpoint.add("model", model);
  expect("fitted", [&] {
    checkpoint.save(path_);
    save_npy(model.weight, path_);
  });
}

TEST_F(OutOfMemory, PiecesOfALargeTensorAreSavedInOrder) {
  const Tensor x = arange(3 * 500 * 301).reshape({500, 3, 301}).transpose(0, 1);
  save_npy(x, path_);
  EXPECT_TRUE(load_npy(path_).to_vector<int64_t>() == x.to_vector<int64_t>());
}

TEST_F(OutOfMemory, APicture) {
  write_file(path_,
             png_file(3000, std::vector(3000, std::string(3000, 0)), {0}));
  expect("memory", [&] { load_image(path_); });
}

TEST_F(OutOfMemory, ANarrowTypeThatIsWidened) {
  write_file(path_,
             gzip(idx_header(0x09, {5 * kMiB}) + std::string(5 * kMiB, 0)));
  expect("memory", [&] { load_idx(path_); });
}

TEST_F(OutOfMemory, SummaryWriter) {
  set_num_threads(1);  // A thread's heap would be room to spare.
  SummaryWriter writer(path_);
  const std::string text(12 * kMiB, 'x');
  // This fits as pixels, but not also as a PNG.
  const Tensor image = ones({1, 2400, 2400}, {.dtype = DType::kUInt8});
  const Tensor one = ones({1});
  for (const std::function<void()>& call : std::vector<std::function<void()>>{
           [&] { writer.add_text("a", text); },
           [&] { writer.add_scalar(text, 1); },
           [&] { writer.add_histogram(text, one); },
           [&] { writer.add_audio(text, one); },
           [&] { writer.add_image("a", image); },
           [&] { writer.add_images(text, one.view({1, 1, 1, 1})); }}) {
    expect("out of memory", call);
  }
}

TEST_F(OutOfMemory, Transforms) {
  const Tensor image = ones({3, 8, 8});
  expect("resize: out of memory", [&] { data::resize(image, 8000); });
  expect("interpolate: out of memory", [&] {
    nn::interpolate(image.unsqueeze(0), {.size = Size2d(1, 1 << 24)});
  });
}

TEST_F(OutOfMemory, Loaders) {
  data::DataLoader threads(99, [](int64_t) -> Tensors { return {ones({1})}; },
                           {.num_workers = 1024});
  expect("cannot start worker|out of memory", [&] { threads.next(); });
  data::DataLoader greedy(9, [](int64_t) { return Tensors(100 * kMiB); });
  expect("DataLoader: out of memory", [&] { greedy.next(); });
}

}  // namespace
}  // namespace tandem::test
