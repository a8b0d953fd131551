// Compiles every C++ example of the manual, and runs those in its tables.
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "nn/distributed/distributed.h"
#include "tandem.h"

namespace tandem {
namespace {

// What the examples take for granted.
struct Scene : nn::Module {
  static nn::Sequential net() {
    return nn::Sequential(nn::Flatten(), nn::Linear(144, 3));
  }
  static void train_step(const Tensors& /*batch*/) {}

  Tensor x = rand({2, 4, 6, 6}), y = rand_like(x), truth = y, w = randn({3, 5});
  Tensor labels = arange(2), image = zeros({3, 8, 8}, {DType::kUInt8});
  nn::Embedding table{10, 4};
  nn::Sequential model = net(), average = net(), generator = net(),
                 discriminator = net(), critic = net();
  Tensors params = model.parameters();
  Tensor logits = model(x), loss = logits.sum();
  optim::Adam optimizer{params}, g_optimizer{params}, d_optimizer{params};
  std::string path = testing::TempDir() + "model.safetensors";
  std::string folder = testing::TempDir() + "log";
};

std::vector<std::pair<const char*, void (*)()>> cells;

template <class Cell>
bool list(const char* place) {
  cells.emplace_back(place, [] { Cell().run(); });
  return true;
}

#include "docs/examples.inc"

TEST(Manual, EveryEntryOfTheTablesRuns) {
  EXPECT_GT(cells.size(), 100);
  for (const auto& [place, run] : cells) {
    EXPECT_NO_THROW(run()) << place;
  }
}

}  // namespace
}  // namespace tandem
