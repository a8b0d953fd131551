// Runs every check on every row of the table, on the CPU.
#include "tests/ops/samples.h"

#include <exception>
#include <string>

#include "gtest/gtest.h"
#include "tests/ops/checks.h"

namespace tandem::test {
namespace {

using Check = std::string (*)(const Trial&, Device);

enum Derivative { kFirst, kSecond };

void check_all(Check check, Derivative derivative = kFirst) {
  static const std::vector<Trial> kTrials = [] {
    std::vector<Trial> trials;
    for (const Sample& sample : samples()) {
      std::ranges::move(trials_of(sample), std::back_inserter(trials));
    }
    return trials;
  }();
  for (const Trial& trial : kTrials) {
    try {
      EXPECT_EQ(check(derivative == kFirst ? trial : backward_of(trial),
                      Device::cpu()),
                "")
          << trial.name;
    } catch (const Error& error) {
      ADD_FAILURE() << trial.name << " throws: " << error.what();
    }
  }
}

TEST(Samples, Values) { check_all(check_values); }
TEST(Samples, Gradients) { check_all(check_gradients); }
TEST(Samples, SecondGradients) { check_all(check_gradients, kSecond); }
TEST(Samples, Float32) { check_all(check_float32); }
TEST(Samples, Float32SecondGradients) { check_all(check_float32, kSecond); }
TEST(Samples, Float32WhateverTheDefaultType) {
  for (const DType dtype : {DType::kFloat64, DType::kBFloat16}) {
    set_default_dtype(dtype);
    check_all(check_float32);
  }
  set_default_dtype(DType::kFloat32);
}
TEST(Samples, Float16) { check_all(check_float16); }
TEST(Samples, BFloat16) { check_all(check_bfloat16); }
TEST(Samples, Layouts) { check_all(check_layouts); }
TEST(Samples, Compiled) { check_all(check_compiled); }
TEST(Samples, CompiledSecondGradients) { check_all(check_compiled, kSecond); }

// The first row's trial, with `op` in the place of its own.
Trial with_op(const std::function<Tensor(const Tensor&)>& op) {
  Trial trial = trials_of(samples()[0])[0];
  trial.op = [op](const Tensors& in) { return op(in[0]); };
  return trial;
}

TEST(Checks, NoticePlantedBugs) {
  const Device cpu = Device::cpu();
  EXPECT_NE(check_values(
                with_op([](const Tensor& x) { return x.abs() + 1e-8; }), cpu),
            "");
  EXPECT_NE(
      check_gradients(
          with_op([](const Tensor& x) { return x + 1e-4 * x.detach(); }), cpu),
      "");

  const Trial flat_slope = with_op([](const Tensor& x) {
    return x.detach().sin() + (x - x.detach()) * x.detach().cos();
  });
  EXPECT_EQ(check_gradients(flat_slope, cpu), "");
  EXPECT_NE(check_gradients(backward_of(flat_slope), cpu), "");

  EXPECT_NE(check_float32(
                with_op([](const Tensor& x) { return x + 1e4 - 1e4; }), cpu),
            "");
  EXPECT_NE(
      check_layouts(with_op([](const Tensor& x) { return x * x.strides()[1]; }),
                    cpu),
      "");
  EXPECT_EQ(check_bfloat16(with_op(&Tensor::abs), cpu), "");
  EXPECT_NE(
      check_bfloat16(with_op([](const Tensor& x) { return x.abs() + 16 - 16; }),
                     cpu),
      "");
  int calls = 0;
  EXPECT_NE(check_compiled(
                with_op([&](const Tensor& x) { return x * ++calls; }), cpu),
            "");
}

}  // namespace
}  // namespace tandem::test
