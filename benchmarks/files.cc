// Reads each kind of file at a usual size and at ten times that, and prints how
// time and memory grew. Each read has a process of its own, for its peak
// memory.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "nn/io/example_files.h"
#include "nn/io/weights/example_pickles.h"
#include "tandem.h"

namespace tandem::benchmarks {
namespace {

struct Cost {
  double milliseconds, megabytes;
};

// Of processor time and peak memory.
Cost in_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    _exit(0);
  }
  int status = 0;
  rusage usage = {};
  if (wait4(child, &status, 0, &usage) != child || status != 0) {
    throw Error("a child process failed");
  }
  const auto milliseconds = [](timeval time) {
    return 1e3 * time.tv_sec + time.tv_usec / 1e3;
  };
  return {milliseconds(usage.ru_utime) + milliseconds(usage.ru_stime),
          usage.ru_maxrss / 1024.0};
}

using Path = const std::string&;

struct Kind {
  const char* name;
  void (*write)(Path, int64_t scale);
  void (*read)(Path);
};

Tensor noise(const Shape& shape) {
  return randint(0, 16, shape, {DType::kUInt8});
}

void write_tensors(Path path, int64_t count, int64_t size) {
  StateDict state;
  for (int64_t i = 0; i < count; ++i) {
    state["layer." + std::to_string(i)] = ones({size});
  }
  save_safetensors(state, path);
}

void write_pth(Path path, int count, int size) {
  namespace pickled = test::pickled;
  std::vector<std::pair<std::string, std::string>> tensors, members;
  for (int i = 0; i < count; ++i) {
    const std::string key = std::to_string(i);
    tensors.emplace_back(
        "layer." + key,
        pickled::view(pickled::storage("Float", size, key), 0, {size}, {1}));
    members.emplace_back("model/data/" + key, std::string(4 * size, 1));
  }
  members.emplace_back("model/data.pkl", pickled::dict(tensors) + ".");
  std::ofstream(path) << test::zip_file(members);
}

constexpr Kind kKinds[] = {
    {"safetensors, 48 MB in 120 tensors",
     [](Path path, int64_t scale) {
       write_tensors(path, 120, 100'000 * scale);
     },
     [](Path path) { load_safetensors(path); }},
    {"safetensors, 10,000 small tensors",
     [](Path path, int64_t scale) { write_tensors(path, 10'000 * scale, 4); },
     [](Path path) { load_safetensors(path); }},
    {"`.npy`, 40 MB",
     [](Path path, int64_t scale) {
       save_npy(ones({10'000'000 * scale}), path);
     },
     [](Path path) { load_npy(path); }},
    {"`.pth`, 48 MB in 120 tensors",
     [](Path path, int64_t scale) { write_pth(path, 120, 100'000 * scale); },
     [](Path path) { load_weights(path); }},
    {"`.pth`, 6,000 small tensors",
     [](Path path, int64_t scale) { write_pth(path, 6'000 * scale, 4); },
     [](Path path) { load_weights(path); }},
    {"Deflated `.npz`, 10 MB",
     [](Path path, int64_t scale) {
       const std::vector<uint8_t> bytes =
           noise({10'000'000 * scale}).to_vector<uint8_t>();
       const std::string dict = absl::StrFormat(
           "{'descr': '|u1', 'fortran_order': False, 'shape': (%d,)}",
           bytes.size());
       std::ofstream(path) << test::zip_file(
           {{"a.npy", test::npy_file(1, dict, {bytes.begin(), bytes.end()})}},
           /*deflated=*/true);
     },
     [](Path path) { load_weights(path); }},
    {"Gzipped IDX, 60,000 images",
     [](Path path, int64_t scale) {
       const std::vector<uint8_t> pixels =
           noise({1000, 784}).to_vector<uint8_t>();
       const std::string member =
           test::gzip(std::string(pixels.begin(), pixels.end()));
       std::ofstream file(path);
       file << test::gzip(test::idx_header(
           8, {static_cast<uint32_t>(60'000 * scale), 28, 28}));
       for (int64_t i = 0; i < 60 * scale; ++i) {
         file << member;
       }
     },
     [](Path path) { load_idx(path); }},
    {"PNG, 2 megapixels",
     [](Path path, int64_t scale) {
       save_image(noise({3, 1000 * scale, 2000}), path);
     },
     [](Path path) { load_image(path); }},
    {"Progressive JPEG, 12 megapixels",
     [](Path path, int64_t scale) {
       std::ofstream(path) << test::jpeg_file(4000, 3000 * scale, {9, 99, 199},
                                              true);
     },
     [](Path path) { load_image(path); }},
};

void run() {
  const std::string path = std::filesystem::temp_directory_path() /
                           ("tandem-" + std::to_string(getpid()));
  const Cost idle = in_child([] {});
  absl::PrintF(
      "| File | Time, ms | Memory, MiB | Time at 10× | Memory at 10× "
      "|\n|---|---|---|---|---|\n");
  std::fflush(stdout);
  for (const Kind& kind : kKinds) {
    const auto measure = [&](int64_t scale) {
      in_child([&] { kind.write(path, scale); });
      Cost best{INFINITY, 0};
      for (int round = 0; round < 3; ++round) {
        const Cost cost = in_child([&] { kind.read(path); });
        best = {std::min(best.milliseconds, cost.milliseconds),
                cost.megabytes - idle.megabytes};
      }
      return best;
    };
    const Cost usual = measure(1);
    const Cost large = measure(10);
    absl::PrintF("| %s | %.0f | %.0f | %.1f× | %.1f× |\n", kind.name,
                 usual.milliseconds, usual.megabytes,
                 large.milliseconds / usual.milliseconds,
                 large.megabytes / usual.megabytes);
  }
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace tandem::benchmarks

int main() { tandem::benchmarks::run(); }
