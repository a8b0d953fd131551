// What steps of real sizes would move, hold and execute on an H100, counted
// from their PTX and their calls of the libraries. Nothing here is timed.
#include "benchmarks/real_size.h"

#include <elf.h>

#include <cstring>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cuda/api/libraries.h"
#include "cuda/device/sources.h"
#include "cuda/runtime/functions.h"
#include "gtest/gtest.h"
#include "tandem.h"
#include "tests/cuda/emulator/emulator.h"

namespace tandem::internal::cuda {
namespace {

using benchmarks::Step;
using emulator::Counts;

constexpr double kGiga = 1e9;

class RealSize : public testing::Test {
 protected:
  RealSize() { emulator::simulate({}); }

  static Tensor halves(const Shape& shape) {
    return zeros(shape, {DType::kBFloat16, Device::cuda(), true});
  }

  // Counts a steady step of `step`.
  Counts count_steady(const Step& step, DType autocast = DType::kBFloat16) {
    auto compiled = compile([&] {
      const AutocastGuard guard(autocast);
      return step();
    });
    for (int i = 0; i < 6; ++i) {
      compiled();
    }
    reset_peak_memory(Device::cuda());
    Counts counts = emulator::count([&] { compiled(); });
    peak_bytes_ = memory_stats(Device::cuda()).peak_bytes;
    std::cout << counts.launches.size()
              << " launches; GB: " << counts.own_bytes / kGiga << " own, "
              << counts.library_bytes / kGiga << " of libraries, "
              << peak_bytes_ / kGiga
              << " at the peak; instructions: " << counts.instructions / kGiga
              << " G, " << counts.float64_instructions << " of float64\n";
    EXPECT_EQ(counts.float64_instructions, 0);
    EXPECT_EQ(counts.integer_divisions, 0);
    EXPECT_EQ(counts.misaligned_matmuls, 0);
    return counts;
  }

  void expect_a_graph_on_a_full_card(Step (*make)(Device, int64_t),
                                     int64_t batch, int64_t card_bytes) {
    tandem::cuda::empty_cache();
    emulator::simulate({.bytes = card_bytes});
    const Counts counts = count_steady(make(Device::cuda(), batch));
    EXPECT_GE(peak_bytes_, 0.9 * card_bytes);
    EXPECT_EQ(counts.frees, 0);
    EXPECT_EQ(counts.graph_launches, 1);
    EXPECT_EQ(counts.plain_launches, 0);
  }

  int64_t peak_bytes_ = 0;
};

TEST_F(RealSize, Gpt2) {
  const Counts counts = count_steady(benchmarks::gpt2(Device::cuda()));
  EXPECT_LE(counts.own_bytes + counts.library_bytes, 65 * kGiga);
  EXPECT_LE(peak_bytes_, 13 * kGiga);
}

TEST_F(RealSize, Resnet50) {
  const Step step = benchmarks::resnet50(Device::cuda());
  EXPECT_LE(count_steady(step).own_bytes, 30 * kGiga);
  count_steady(step, DType::kFloat32);  // That has no float64 either.
}

TEST_F(RealSize, Dcgan) {
  EXPECT_LE(count_steady(benchmarks::dcgan64(Device::cuda())).own_bytes,
            1.3 * kGiga);
}

// Its logits are a sixth of the card, and the other tensors are small.
TEST_F(RealSize, Gpt2FillsACard) {
  expect_a_graph_on_a_full_card(benchmarks::gpt2, 32, 21'500'000'000);
}

TEST_F(RealSize, Resnet50FillsACard) {
  expect_a_graph_on_a_full_card(benchmarks::resnet50, 256, 12'500'000'000);
}

TEST_F(RealSize, CrossEntropyReadsItsLogitsTwiceAndWritesOnce) {
  const Tensor logits = halves({16384, 50257});
  const Tensor labels = randint(50257, {16384}).to(Device::cuda());
  for (const double smoothing : {0.0, 0.1}) {
    const Counts counts = count_steady([&] {
      return grad(
          {nn::cross_entropy(logits, labels, {.label_smoothing = smoothing})},
          {logits});
    });
    EXPECT_NEAR(counts.own_bytes, 3 * 2 * logits.numel(), 0.05 * kGiga);
  }
}

TEST_F(RealSize, AnEagerProductIsPaddedToo) {
  const Tensor x = halves({16384, 768}), weight = halves({50257, 768});
  EXPECT_EQ(emulator::count([&] {
              nn::linear(x, weight).exp().sum().backward();
            }).misaligned_matmuls,
            0);
}

TEST_F(RealSize, AProductBeyond32BitIndicesIsNotSplit) {
  const NoGradGuard no_grad;
  const Tensor weight = halves({50257, 768});
  for (const auto& [rows, products] :
       {std::pair(42'000, 2), std::pair(43'000, 1)}) {
    const Tensor x = halves({rows, 768});
    const Counts counts = emulator::count([&] { nn::linear(x, weight); });
    EXPECT_EQ(std::ranges::count(counts.launches, "gemm",
                                 &emulator::CountedLaunch::kind),
              products);
  }
}

// The exponentials would be four bytes each, written and read again.
TEST_F(RealSize, ASoftmaxKeepsItsTemporariesOnTheChip) {
  for (const int64_t columns : {197, 1024, 8000}) {
    const Tensor x = zeros({16384, columns}, {.device = Device::cuda()});
    EXPECT_NEAR(count_steady([&] { return Tensors{x.softmax(1)}; }).own_bytes,
                8 * x.numel(), 0.05 * x.numel());
  }
}

TEST_F(RealSize, ALongScanFillsTheCard) {
  const Tensor x = zeros({1 << 24}, {.device = Device::cuda()});
  const Counts counts = count_steady([&] { return Tensors{x.cumsum(0)}; });
  for (const emulator::CountedLaunch& launch : counts.launches) {
    EXPECT_GE(launch.blocks, emulator::Card().multiprocessors);
  }
  EXPECT_NEAR(counts.own_bytes, 12 * x.numel(), 0.05 * x.numel());
}

TEST_F(RealSize, APinnedBatchGoesUpBesideTheStep) {
  const Tensor batch = zeros({128, 3, 224, 224}).pin_memory();
  tandem::cuda::synchronize();
  const Counts counts = emulator::count([&] { batch.to(Device::cuda()); });
  // All that the step's stream does is to move it within the device.
  int64_t moved = 0;
  for (const emulator::CountedLaunch& launch : counts.launches) {
    moved += launch.kind == "copy" ? launch.bytes : 0;
  }
  EXPECT_EQ(moved, 2 * 4 * batch.numel());
}

// The size of a cubin's code, in which every instruction has 16 bytes.
int64_t count_sass_instructions(const std::string& cubin) {
  Elf64_Ehdr header;
  std::memcpy(&header, cubin.data(), sizeof header);
  int64_t bytes = 0;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    Elf64_Shdr section;
    std::memcpy(&section, &cubin[header.e_shoff + i * sizeof section],
                sizeof section);
    bytes += (section.sh_flags & SHF_EXECINSTR) != 0 ? section.sh_size : 0;
  }
  return bytes / 16;
}

// The kernel has no loop, so a thread runs each instruction at most once.
TEST_F(RealSize, BatchNormAddAndReluTakeFewInstructions) {
  nn::BatchNorm2d norm(256);
  norm.to(Device::cuda());
  const Tensor pixels = halves({128, 56, 56, 256}).permute({0, 3, 1, 2});
  const Tensor skipped = halves({128, 56, 56, 256}).permute({0, 3, 1, 2});
  const Counts counts = count_steady([&] {
    const NoGradGuard no_grad;
    return Tensors{(norm(pixels) + skipped).relu()};
  });
  const auto& last =
      std::ranges::max(counts.launches, {}, &emulator::CountedLaunch::bytes);
  ASSERT_TRUE(absl::StrContains(last.source, "op_relu"));
  const int64_t each = pixels.numel() / (last.blocks * last.threads_per_block);
  for (const int architecture : {80, 90}) {
    const int64_t instructions = count_sass_instructions(
        compile_cubin(load_nvrtc(13000), absl::StrCat(kPrelude, last.source),
                      compile_options(architecture)));
    std::cout << instructions << " instructions for " << each
              << " elements on sm_" << architecture << "\n";
    EXPECT_GT(instructions, 4 * each);
    EXPECT_LE(instructions, 20 * each);
  }
}

}  // namespace
}  // namespace tandem::internal::cuda
