// Runs a fuzz target under libFuzzer, which tools/fuzz links in:
//
//   fuzz TARGET CORPUS_FOLDER [LIBFUZZER_FLAG...]
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "nn/io/fuzz/targets.h"

namespace {

// libFuzzer counts Clang's edges, but GCC only calls a function in each block.
// That function fills this table, which libFuzzer reads as well.
[[gnu::section("__libfuzzer_extra_counters"),
  gnu::used]] uint8_t counters[1 << 16];

const tandem::test::FuzzTarget* target = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] int LLVMFuzzerRunDriver(int*, char***,
                                                 int (*)(const uint8_t*,
                                                         size_t));

extern "C" [[gnu::no_sanitize("address")]] void
__wrap___sanitizer_cov_trace_pc() {
  const auto place = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  ++counters[(place ^ place >> 16) % sizeof counters];
}

// GCC also reports comparisons of floats, which libFuzzer has no use for.
extern "C" void __sanitizer_cov_trace_cmpf(float /*a*/, float /*b*/) {}
extern "C" void __sanitizer_cov_trace_cmpd(double /*a*/, double /*b*/) {}
// NOLINTEND(readability-identifier-naming)

int main(int argc, char** argv) {
  const auto& targets = tandem::test::fuzz_targets();
  if (LLVMFuzzerRunDriver == nullptr || argc < 3 ||
      !targets.contains(argv[1])) {
    std::cerr << "Run this through tools/fuzz, with one of:";
    for (const auto& [name, unused] : targets) {
      std::cerr << ' ' << name;
    }
    std::cerr << '\n';
    return 1;
  }
  target = &targets.at(argv[1]);
  std::filesystem::create_directories(argv[2]);
  for (size_t i = 0; i < target->seeds.size(); ++i) {
    std::ofstream(argv[2] + ("/seed-" + std::to_string(i))) << target->seeds[i];
  }
  argv[1] = argv[0];
  --argc, ++argv;
  return LLVMFuzzerRunDriver(
      &argc, &argv, [](const uint8_t* data, size_t size) {
        target->run({reinterpret_cast<const char*>(data), size});
        return 0;
      });
}
