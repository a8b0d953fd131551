// The real cuDNN plans each form of attention, forward and backward, with no
// GPU. It compiles their kernels, but nothing runs them.
#include <dlfcn.h>

#include <cstdlib>
#include <optional>
#include <string>

#include "cuda/api/libraries.h"
#include "cuda/routines/attention_plan.h"
#include "gtest/gtest.h"
#include "nn/io/test_files.h"
#include "tensor/error.h"

namespace tandem::internal::cuda {
namespace {

struct Form {
  const char* name;
  DType dtype = DType::kBFloat16;
  int64_t key_heads = 12, queries = 1024, keys = 1024, features = 64;
  bool is_packed = false;  // Whether the operands are views of one projection.
  Shape mask;
  bool is_causal = false;
  double dropout = 0;
};

// With GPT-2's batch and heads.
AttentionSpec spec_of(const Form& form, Op op) {
  constexpr int64_t kBatch = 16, kHeads = 12;
  const auto heads = [&](int64_t count, int64_t length) {
    Layout layout = with_heads_inside({kBatch, count, length, form.features});
    for (const size_t d : {0, 2}) {
      layout.strides[d] *= form.is_packed ? 3 : 1;
    }
    return OperandType{form.dtype, false, layout};
  };
  OpSpec spec{op,
              form.dtype,
              Attributes::of(AttentionAttributes{.scale = 0.125,
                                                 .dropout = form.dropout,
                                                 .causal = form.is_causal,
                                                 .has_bias = !form.mask.empty(),
                                                 .fused = 1}),
              {heads(kHeads, form.queries), heads(form.key_heads, form.keys),
               heads(form.key_heads, form.keys)}};
  if (!form.mask.empty()) {
    spec.inputs.push_back(
        {DType::kBool, false,
         broadcast(row_major(form.mask),
                   {kBatch, kHeads, form.queries, form.keys})});
  }
  return AttentionSpec(spec);
}

struct Card {
  int architecture;
  const char* properties;  // Written from its published figures.
};

class AttentionPlans : public testing::TestWithParam<Card> {
 protected:
  void SetUp() override {
    // cuDNN opens the driver and NVRTC by name, and so gets those that are
    // open.
    ASSERT_NE(dlopen("tests/cuda/checks/libcuda.so.1", RTLD_NOW), nullptr);
    try {
      load_nvrtc(13000);
      cudnn_ = &load_cudnn(13000);
    } catch (const Error& error) {
      ASSERT_EQ(std::getenv("TANDEM_REQUIRE_CUDA_LIBRARIES"), nullptr)
          << error.what();
      GTEST_SKIP() << error.what() << ". tools/install_cuda installs it.";
    }
  }

  std::optional<CudnnPlan> plan(const AttentionSpec& spec) const {
    const std::string json = test::read_file(GetParam().properties);
    const CudnnTarget card =
        Descriptor(*cudnn_, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
            .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                 json.c_str(), std::ssize(json))
            .finalize();
    return plan_attention(*cudnn_, card, spec);
  }

  bool fuses(const AttentionSpec& spec) const {
    return is_fusable(spec, GetParam().architecture, cudnn_->cudnnGetVersion());
  }

 private:
  const Cudnn* cudnn_ = nullptr;
};

TEST_P(AttentionPlans, ExistForEachForm) {
  for (const Form& form : {
           Form{.name = "cross", .dtype = DType::kFloat16, .queries = 384},
           {.name = "GPT-2", .is_packed = true, .is_causal = true},
           {.name = "padding",
            .queries = 197,
            .keys = 197,
            .mask = {16, 1, 1, 197}},
           {.name = "mask", .mask = {1024, 1024}, .is_causal = true},
           {.name = "dropout", .is_causal = true, .dropout = 0.1},
           {.name = "groups", .key_heads = 4, .features = 128},
           {.name = "everything",
            .key_heads = 4,
            .queries = 384,
            .mask = {16, 1, 1, 1024},
            .is_causal = true,
            .dropout = 0.1},
       }) {
    for (const Op op : {Op::kAttention, Op::kAttentionGrad}) {
      SCOPED_TRACE(testing::Message() << form.name << ", " << info(op).name);
      EXPECT_TRUE(fuses(spec_of(form, op)));
      EXPECT_TRUE(plan(spec_of(form, op)).has_value());
    }
  }
}

TEST_P(AttentionPlans, AreMissingForAnOddHeadSize) {
  const AttentionSpec spec = spec_of({.features = 20}, Op::kAttentionGrad);
  EXPECT_FALSE(fuses(spec));
  EXPECT_FALSE(plan(spec).has_value());
}

INSTANTIATE_TEST_SUITE_P(
    Cudnn, AttentionPlans,
    testing::Values(Card{80, "tests/cuda/checks/a100.json"},
                    Card{90, "tests/cuda/checks/h100.json"}),
    [](const auto& test) {
      return "sm_" + std::to_string(test.param.architecture);
    });

TEST(FusableAttention, LeavesOutWhatACardOrVersionGetsWrong) {
  const auto fusable = [](const Form& form, int architecture, size_t version) {
    return is_fusable(spec_of(form, Op::kAttentionGrad), architecture, version);
  };
  EXPECT_TRUE(fusable({}, 80, 90600));
  EXPECT_FALSE(fusable({}, 75, 91900));
  EXPECT_FALSE(fusable({}, 80, 90501));
  EXPECT_FALSE(fusable({}, 80, 91001));

  EXPECT_TRUE(fusable({.keys = 197}, 90, 91501));
  EXPECT_FALSE(fusable({.keys = 197}, 90, 91500));
  EXPECT_TRUE(fusable({.keys = 704}, 80, 91900));
  EXPECT_FALSE(fusable({.keys = 704}, 90, 91900));

  EXPECT_TRUE(fusable({.features = 256}, 90, 91900));
  EXPECT_FALSE(fusable({.features = 256}, 80, 91900));
}

}  // namespace
}  // namespace tandem::internal::cuda
