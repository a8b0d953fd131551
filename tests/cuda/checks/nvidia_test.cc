// What NVIDIA's real libraries can check with no GPU. A rehearsal on the
// emulator collects the kernels and convolutions of the op table, the demos and
// the benchmarks; NVRTC must compile them, and cuDNN must plan them.
#include <cstdlib>
#include <iostream>
#include <random>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "benchmarks/real_size.h"
#include "benchmarks/workloads.h"
#include "cuda/api/cublas.h"
#include "cuda/api/libraries.h"
#include "cuda/device/sources.h"
#include "cuda/routines/conv_plan.h"
#include "cuda/runtime/functions.h"
#include "nn/io/test_files.h"
#include "tests/cuda/checks/op_table.h"
#include "tests/cuda/emulator/emulator.h"

int alternating_backward_main(int argc, char** argv);
int classifier_main(int argc, char** argv);
int dcgan_main(int argc, char** argv);
int wgan_gp_main(int argc, char** argv);

namespace tandem::internal::cuda {
namespace {

void run_demo(int (*main)(int, char**), std::vector<std::string> words) {
  words.insert(words.begin(), {"demo", "--device=cuda"});
  std::vector<char*> argv;
  argv.reserve(words.size());
  for (std::string& word : words) {
    argv.push_back(word.data());
  }
  ASSERT_EQ(main(argv.size(), argv.data()), 0);
}

void run_demos() {
  constexpr uint32_t kImages = 96;  // A whole batch and a short one.
  const std::string folder = test::new_folder();
  for (const char* split : {"/train", "/t10k"}) {
    test::write_file(folder + split + "-images-idx3-ubyte",
                     test::idx_header(8, {kImages, 28, 28}) +
                         std::string(kImages * 784, '\0'));
    test::write_file(
        folder + split + "-labels-idx1-ubyte",
        test::idx_header(8, {kImages}) + std::string(kImages, '\0'));
  }
  for (auto main : {classifier_main, dcgan_main, wgan_gp_main}) {
    for (const char* mode : {"--mode=eager", "--mode=compiled"}) {
      run_demo(main,
               {mode, "--steps=3", "--data=" + folder, "--out=" + folder});
    }
  }
  run_demo(alternating_backward_main, {});
}

// The op table's heads are too narrow for cuDNN, whose masks have kernels too.
void run_masked_attention() {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    const Tensor x = zeros({1, 1, 2, 8}, {dtype, Device::cuda()});
    for (const DType mask : {DType::kBool, dtype}) {
      nn::scaled_dot_product_attention(x, x, x,
                                       {zeros({2, 2}, {mask, x.device()})});
    }
  }
}

void run_random_convolutions() {
  std::mt19937 rng(0);
  const auto upto = [&](int64_t most) {
    return 1 + static_cast<int64_t>(rng() % most);
  };
  for (int trial = 0; trial < 40; ++trial) {
    const TensorOptions options{trial >= 30      ? DType::kBFloat16
                                : trial % 3 == 0 ? DType::kFloat64
                                                 : DType::kFloat32,
                                Device::cuda(), true};
    const int64_t groups = trial % 2 == 0 ? 1 : upto(4);
    const Shape weight{groups * upto(9), upto(9), upto(4), upto(4)};
    const Shape input{upto(3), groups * weight[1], 2 * weight[2] + upto(6),
                      2 * weight[3] + upto(6)};
    nn::conv2d(zeros(input, options), zeros(weight, options), {},
               {.stride = {upto(3), upto(3)},
                .padding = {upto(4) - 1, upto(4) - 1},
                .dilation = {upto(2), upto(2)},
                .groups = groups})
        .sum()
        .backward();
  }
}

class Nvidia : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    if (!emulator::kernel_sources().empty()) {
      return;  // Another suite has rehearsed.
    }
    emulator::simulate({});
    for (const test::Sample& sample : test::samples()) {
      test::check_on_gpu(sample);
    }
    run_demos();
    for (const benchmarks::Workload& workload : benchmarks::workloads()) {
      auto step = compile(workload.make(Device::cuda()));
      step();
      step();
      if (workload.name == "dcgan" || workload.name == "resnet" ||
          workload.name == "gpt") {
        const AutocastGuard autocast(DType::kBFloat16);
        step();
      }
    }
    run_masked_attention();
    for (const auto& [name, make, batch] : benchmarks::kRealSizeWorkloads) {
      auto step = compile(make(Device::cuda(), batch));
      const AutocastGuard autocast(DType::kBFloat16);
      step();
      step();
    }
    run_random_convolutions();
  }

  // Marks the test as skipped, or in CI as failed, if the library is missing.
  template <class Load>
  static auto load(Load load_library) -> decltype(&load_library()) {
    try {
      return &load_library();
    } catch (const Error& error) {
      [&] {
        ASSERT_EQ(std::getenv("TANDEM_REQUIRE_CUDA_LIBRARIES"), nullptr)
            << error.what();
        GTEST_SKIP() << error.what() << ". tools/install_cuda installs it.";
      }();
      return nullptr;
    }
  }

  static const Nvrtc* nvrtc() {
    return load([]() -> auto& { return load_nvrtc(13000); });
  }
};

void compile_without_spills(const Nvrtc& nvrtc, const std::string& source,
                            int architecture) {
  std::vector<std::string> options = compile_options(architecture);
  options.insert(options.end(),
                 {"--ptxas-options=-warn-spills", "--ptxas-options=-Werror"});
  EXPECT_TRUE(compile_cubin(nvrtc, absl::StrCat(kPrelude, source), options)
                  .starts_with("\177ELF"));
}

struct Kernels : Nvidia, testing::WithParamInterface<int> {};

// Many to a program, since most of NVRTC's time goes to starting up.
TEST_P(Kernels, CompileWithNoSpills) {
  const Nvrtc* library = nvrtc();
  if (library == nullptr) {
    return;
  }
  // Kernels in the two half types differ only in their conversions, so each
  // architecture takes one of the two.
  std::vector<std::string> sources = emulator::kernel_sources();
  std::erase_if(sources, [](const std::string& source) {
    return absl::StrContains(source, "Float16") &&
           absl::StrContains(source, "BFloat16") != (GetParam() == 90);
  });
  std::cout << sources.size() << " kernels\n";
  compile_without_spills(*library, sources.at(0), GetParam());
  constexpr size_t kBatch = 50;
  for (size_t first = 0; first < sources.size(); first += kBatch) {
    const size_t last = std::min(first + kBatch, sources.size());
    compile_without_spills(*library,
                           emulator::join_sources({sources.begin() + first,
                                                   sources.begin() + last}),
                           GetParam());
  }
}

INSTANTIATE_TEST_SUITE_P(Nvrtc, Kernels, testing::Values(80, 90),
                         [](const auto& test) {
                           return absl::StrCat("sm_", test.param);
                         });

TEST_F(Nvidia, BothHalfTypesCompileForEveryGeneration) {
  const Nvrtc* library = nvrtc();
  if (library == nullptr) {
    return;
  }
  std::vector<std::string> sources;
  for (const char* conversion : {"op_copy<Float16>", "op_copy<BFloat16>"}) {
    const size_t most = sources.size() + 8;
    for (const std::string& source : emulator::kernel_sources()) {
      if (sources.size() < most && absl::StrContains(source, conversion)) {
        sources.push_back(source);
      }
    }
  }
  ASSERT_EQ(sources.size(), 16);
  for (const int architecture : {75, 80, 90, 120}) {
    compile_without_spills(*library, emulator::join_sources(sources),
                           architecture);
  }
}

TEST_F(Nvidia, NvrtcReportsASpill) {
  if (const Nvrtc* library = nvrtc()) {
    EXPECT_THAT(
        [&] {
          compile_without_spills(*library, R"(
        extern "C" __global__ void __launch_bounds__(1024, 2) kernel(volatile double* p) {
          double kept[64];
          #pragma unroll
          for (int i = 0; i < 64; ++i) kept[i] = p[i];
          #pragma unroll
          for (int i = 0; i < 64; ++i) p[i] = kept[63 - i];
        })",
                                 90);
        },
        test::throws_with("cannot compile a kernel", "spill"));
  }
}

TEST_F(Nvidia, CudnnPlansEveryConvolution) {
  const Cudnn* cudnn = load([]() -> auto& { return load_cudnn(13000); });
  if (cudnn == nullptr) {
    return;
  }
  // Written from the card's published figures.
  const std::string json = test::read_file("tests/cuda/checks/h100.json");
  const CudnnTarget h100 =
      Descriptor(*cudnn, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
          .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
               json.c_str(), std::ssize(json))
          .finalize();
  const auto untried = [](const CudnnPlan&) { return 0.0; };
  std::set<Key> seen;
  for (const OpSpec& spec : emulator::convolutions()) {
    Key key;
    encode(spec, key);
    if (seen.insert(key).second) {
      EXPECT_NO_THROW(plan_conv(*cudnn, h100, spec, {}, untried));
      EXPECT_NO_THROW(plan_conv(
          *cudnn, h100, spec,
          {size_of(spec.dtype), /*allow_tf32=*/false, /*deterministic=*/true},
          untried));
    }
  }
  std::cout << seen.size() << " convolutions\n";
  EXPECT_GT(seen.size(), 100);
  EXPECT_GT(std::ranges::count(emulator::convolutions(), DType::kBFloat16,
                               &OpSpec::dtype),
            50);
}

// Loading binds every function of the table.
TEST_F(Nvidia, CublasHasEveryFunction) {
  if (const Cublas* cublas =
          load([]() -> auto& { return load_cublas(13000); })) {
    EXPECT_THAT([&] { cublas->check(CUBLAS_STATUS_INVALID_VALUE, "gemm"); },
                test::throws_with("gemm", "CUBLAS_STATUS_INVALID_VALUE"));
  }
}

}  // namespace
}  // namespace tandem::internal::cuda
