// Random programs whose tensors are large enough for the passes that the small
// ones never meet: rows, epilogues, packed weights and merged products. Each
// trains a random network eagerly and compiled.
//
// PROGRAMS and FIRST_SEED in the environment choose which.
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tandem.h"
#include "tests/random_programs/program.h"

namespace tandem::test {
namespace {

class Network {
 public:
  explicit Network(uint64_t seed) : rng_(seed) {
    manual_seed(seed);
    const auto grow =
        std::array{&Network::add_image_layer, &Network::add_row_layer,
                   &Network::add_recurrence}[seed % 3];
    const int64_t side = between(20, 36);
    input_ = seed % 3 == 0
                 ? randn({between(16, 21), between(1, 4), side, side + 1})
             : seed % 3 == 1
                 ? randn({between(300, 4000), between(16, 200)})
                 : randn({between(4, 9), between(5, 30), between(40, 90)});
    for (int64_t count = between(2, seed % 3 == 2 ? 2 : 7); count > 0;
         --count) {
      const NoGradGuard no_grad;
      (this->*grow)(forward());
    }
  }

  // Returns the loss and the gradients.
  Tensors step() const {
    const Tensor y = forward();
    const Tensor loss = (y - rand_like(y)).square().mean();
    Tensors results = grad({loss}, parameters_);
    const NoGradGuard no_grad;
    for (size_t i = 0; i < results.size(); ++i) {
      parameters_[i].sub_(results[i] * 0.01);
    }
    results.push_back(loss.detach());
    return results;
  }

 private:
  using Layer = std::function<Tensor(const Tensor&)>;

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(rng_() % (most - least + 1));
  }

  Tensor parameter(const Shape& shape) {
    const double fan_in = static_cast<double>(zeros(shape)[0].numel());
    return parameters_.emplace_back(
        (randn(shape) / std::sqrt(fan_in)).requires_grad_());
  }

  Tensor forward() const {
    Tensor x = input_;
    for (const Layer& layer : layers_) {
      x = layer(x);
    }
    return x;
  }

  Layer activation() {
    const Layer all[] = {
        [](const Tensor& x) { return x; },
        [](const Tensor& x) { return x.tanh(); },
        [](const Tensor& x) { return nn::silu(x); },
        [](const Tensor& x) { return nn::gelu(x); },
        [](const Tensor& x) { return x.softmax(1) * 9; },
        [](const Tensor& x) { return x.clone().mul_(0.5).sin(); },
        [](const Tensor& x) { return x - x.mean(0); }};
    return all[between(0, std::ssize(all) - 1)];
  }

  // With a skip connection half of the time, where the shapes allow one.
  void add(Layer body, Layer norm) {
    layers_.emplace_back([body = std::move(body), norm = std::move(norm),
                          after = activation(),
                          skips = between(0, 1) == 0](const Tensor& x) {
      const Tensor y = after(norm(body(x)));
      return skips && y.shape() == x.shape() ? x + y : y;
    });
  }

  void add_image_layer(const Tensor& like) {
    const int64_t in = like.size(1);
    const bool is_depthwise = in > 4 && between(0, 1) == 0;
    const int64_t out = is_depthwise ? in : between(16, 72);
    const int64_t kernel = is_depthwise || in <= 4 ? between(2, 3) : 1;
    const nn::ConvOptions options{
        .stride = kernel > 1 && between(0, 5) == 0 ? 2 : 1,
        .padding = kernel / 2,
        .groups = is_depthwise ? in : 1};
    const Tensor weight = parameter({out, in / options.groups, kernel, kernel});
    const auto norm = std::make_shared<nn::BatchNorm2d>(out);
    const bool normed = between(0, 2) > 0;
    const Tensor bias = normed ? Tensor() : parameter({out});
    add([=](const Tensor& x) { return nn::conv2d(x, weight, bias, options); },
        [=](const Tensor& x) { return normed ? norm->forward(x) : x; });
    if (like.size(2) > 8 && between(0, 4) == 0) {
      layers_.emplace_back(
          [](const Tensor& x) { return nn::max_pool2d(x, 2); });
    }
  }

  void add_row_layer(const Tensor& like) {
    const int64_t out = between(0, 2) == 0 ? like.size(1) : between(16, 300);
    const Tensor weight = parameter({out, like.size(1)}),
                 bias = parameter({out});
    add([=](const Tensor& x) { return nn::linear(x, weight, bias); },
        [=, normed = between(0, 1) == 0](const Tensor& x) {
          return normed ? nn::layer_norm(x, {out}) : x;
        });
  }

  void add_recurrence(const Tensor& like) {
    const int64_t width = like.size(2);
    layers_.emplace_back([weight = parameter({2 * width, width}),
                          after = activation()](const Tensor& x) {
      Tensors states{x[0]};
      for (const Tensor& now : x.unbind()) {
        const Tensors gates = nn::linear(states.back(), weight).chunk(2, 1);
        states.push_back(gates[0].sigmoid() * after(gates[1] + now));
      }
      return stack(states);
    });
  }

  std::mt19937_64 rng_;
  Tensor input_;
  Tensors parameters_;
  std::vector<Layer> layers_;
};

class RandomNetworks : public testing::Test {
 protected:
  ~RandomNetworks() override { cpu::set_settings({}); }

  // The tolerance is relative to the largest of the results.
  void compare(uint64_t seed, double tolerance, bool tuning = true) {
    SCOPED_TRACE("FIRST_SEED=" + std::to_string(seed));
    const Network eager(seed), other(seed);
    auto compiled = compile([&] { return other.step(); }, {.tuning = tuning});
    for (int step = 0; step < 2; ++step) {
      manual_seed(step);
      const Tensors expected = eager.step();
      manual_seed(step);
      const Tensors actual = compiled();
      double largest = 0;
      for (const Tensor& result : expected) {
        largest = std::max(largest, result.abs().amax().item<double>());
      }
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_LE((actual[i] - expected[i]).abs().amax().item<double>(),
                  tolerance * largest)
            << "result " << i << " of step " << step;
      }
    }
    plans_ += compiled.explain();
  }

  // A stage is indented further than a task.
  bool reached(const std::string& text) const {
    return plans_.find(text) != std::string::npos;
  }

 private:
  std::string plans_;
};

TEST_F(RandomNetworks, AgreeBitForBitWithoutReorderedSums) {
  cpu::set_settings({.allow_reordered_sums = false});
  const auto [first, count] = Seeds(30);
  for (uint64_t seed = first; seed < first + count; ++seed) {
    compare(seed, 0);
  }
  for (const char* text :
       {"row by row", "together", "packed_matmul", "\n    matmul ",
        "\n    conv ", "\n    conv_input_grad", "\n    pool_select",
        "\n    pool_scatter", "\n    conv_weight_grad"}) {
    EXPECT_TRUE(reached(text)) << text;
  }
  EXPECT_FALSE(reached("matmul_sum"));
}

TEST_F(RandomNetworks, AgreeBitForBitWithoutTuning) {
  const auto [first, count] = Seeds(9);
  for (uint64_t seed = first; seed < first + count; ++seed) {
    compare(seed, 0, /*tuning=*/false);
  }
  for (const char* text :
       {"row by row", "together", "packed_matmul", "matmul_sum"}) {
    EXPECT_FALSE(reached(text)) << text;
  }
}

TEST_F(RandomNetworks, AgreeWithinRoundingWithThem) {
  const auto [first, count] = Seeds(30);
  for (uint64_t seed = first; seed < first + count; ++seed) {
    compare(seed, 1e-4);
  }
  EXPECT_TRUE(reached("matmul_sum"));
}

}  // namespace
}  // namespace tandem::test
