#include <algorithm>
#include <future>
#include <numeric>

#include "tests/ops/expect.h"

namespace tandem::data {
namespace {

using test::fails_with;
using test::holds;

Tensors noisy(int64_t index) { return {full({}, index), rand({})}; }

std::vector<double> next_values(DataLoader& loader, int batches) {
  Tensors parts;
  for (int i = 0; i < batches; ++i) {
    parts.push_back(cat(loader.next()));
  }
  return cat(parts).to_vector<double>();
}

TEST(DataLoader, ACollateFunctionPadsAndDrawsFromTheSeedAlone) {
  const auto run = [](int64_t workers) {
    DataLoader loader(3, [](int64_t i) { return Tensors{ones({i + 1})}; },
                      {.batch_size = 2,
                       .num_workers = workers,
                       .collate_fn =
                           [](const std::vector<Tensors>& examples) {
                             Tensors texts;
                             for (const Tensors& example : examples) {
                               texts.push_back(example[0]);
                             }
                             return Tensors{
                                 nn::utils::rnn::pad_sequence(texts).flatten(),
                                 rand({1})};
                           },
                       .seed = 5});
    return next_values(loader, 2);
  };
  const std::vector<double> values = run(0);
  EXPECT_EQ(values,
            (std::vector<double>{1, 1, 0, 1, values[4], 1, 1, 1, values[8]}));
  EXPECT_NE(values[4], values[8]);
  EXPECT_EQ(run(2), values);
}

TEST(DataLoader, BatchesDependOnTheSeedAlone) {
  const auto run = [](uint64_t seed, int64_t workers) {
    DataLoader loader(10, noisy,
                      {.batch_size = 4,
                       .shuffle = true,
                       .num_workers = workers,
                       .seed = seed});
    return next_values(loader, 7);
  };
  manual_seed(1);
  const Tensor rng = get_rng_state();
  const std::vector<double> expected = run(5, 0);
  EXPECT_EQ(get_rng_state().to_vector<int64_t>(), rng.to_vector<int64_t>());
  manual_seed(2);
  EXPECT_EQ(run(5, 1), expected);
  EXPECT_EQ(run(5, 3), expected);
  EXPECT_NE(run(6, 0), expected);
}

TEST(DataLoader, EachEpochHasEveryExampleWithFreshNoise) {
  DataLoader loader(5, noisy, {.batch_size = 5});
  const Tensors first = loader.next();
  const Tensors second = loader.next();
  EXPECT_TRUE(holds(second[0], {0, 1, 2, 3, 4}));
  EXPECT_EQ(
      (first[1].unsqueeze(1) == cat({first[1], second[1]})).sum().item<int>(),
      5);
}

TEST(DataLoader, GoesOnFromItsState) {
  DataLoader loader(10, noisy, {.batch_size = 4, .shuffle = true});
  next_values(loader, 4);
  DataLoader other(10, noisy,
                   {.batch_size = 4, .shuffle = true, .num_workers = 2});
  other.next();
  other.load_state_dict(loader.state_dict());
  EXPECT_EQ(other.steps(), 4);
  EXPECT_EQ(next_values(other, 3), next_values(loader, 3));
}

TEST(DataLoader, WithoutWorkersKeepsGradients) {
  const Tensor codes = ones({3}, {.requires_grad = true});
  DataLoader loader(3, [&](int64_t i) { return Tensors{codes[i]}; },
                    {.batch_size = 2});
  loader.next()[0].sum().backward();
  EXPECT_TRUE(holds(codes.grad(), {1, 1, 0}));
}

TEST(DataLoader, PinsOnlyIfThereIsAGpu) {
  DataLoader loader(4, noisy, {.batch_size = 2, .pin_memory = true});
  const Tensor batch = loader.next()[0];
  EXPECT_EQ(batch.is_pinned(), Device::best().is_cuda());
  if (!batch.is_pinned()) {
    EXPECT_TRUE(
        fails_with("CUDA is not available", [&] { batch.pin_memory(); }));
  }
}

TEST(DataLoader, WorksAhead) {
  std::promise<void> reached;
  DataLoader loader(100,
                    [&](int64_t index) {
                      if (index == 2) {
                        reached.set_value();
                      }
                      return noisy(index);
                    },
                    {.num_workers = 1});
  loader.next();
  EXPECT_EQ(reached.get_future().wait_for(std::chrono::seconds(30)),
            std::future_status::ready);
}

TEST(DataLoader, AnErrorComesWithItsBatch) {
  for (const int64_t workers : {0, 1}) {
    DataLoader loader(
        6,
        [](int64_t index) -> Tensors {
          return {index == 0 ? ones({-1}) : ones({index == 3 ? 2 : 1})};
        },
        {.batch_size = 2, .num_workers = workers});
    EXPECT_TRUE(fails_with("negative size", [&] { loader.next(); }));
    EXPECT_TRUE(fails_with("of example 3 is [2]", [&] { loader.next(); }));
    EXPECT_TRUE(holds(loader.next()[0], {1, 1}));
  }
  EXPECT_TRUE(fails_with("must be 0 to 1024",
                         [] { DataLoader(1, noisy, {.num_workers = -1}); }));
  EXPECT_TRUE(fails_with("must be 1 to 1024",
                         [] { DataLoader(1, noisy, {.prefetch_factor = 0}); }));
}

TEST(Shards, AreEqualPartsOfTheWholeBatch) {
  const auto batch = [](Shard shard, int64_t step) {
    return Batches(
               {arange(7)},
               {.batch_size = 4, .shuffle = true, .seed = 3, .shard = shard})
        .at(step)[0];
  };
  const auto joined = [&](int64_t step) {
    return cat({batch({0, 2}, step), batch({1, 2}, step)});
  };
  EXPECT_TRUE(holds(joined(2), batch({}, 2).to_vector<double>()));
  EXPECT_TRUE(holds(
      joined(1),
      cat({batch({}, 1), batch({}, 0).narrow(0, 0, 1)}).to_vector<double>()));
  EXPECT_TRUE(fails_with("give them a seed", [] {
    Batches({arange(4)}, {.batch_size = 2, .shuffle = true, .shard = {0, 2}});
  }));
  EXPECT_TRUE(fails_with("no shard 0 of 3", [&] { batch({0, 3}, 0); }));
}

}  // namespace
}  // namespace tandem::data
