#include "nn/data/batches.h"

#include <algorithm>

#include "tests/ops/expect.h"

namespace tandem::data {
namespace {

using test::fails_with;
using test::holds;

std::vector<double> order_of(Batches batches, int64_t epoch) {
  Tensors parts;
  for (int64_t i = 0; i < batches.per_epoch(); ++i) {
    parts.push_back(batches.at(epoch * batches.per_epoch() + i)[0]);
  }
  return cat(parts).to_vector<double>();
}

TEST(Batches, UnshuffledOnesEndShortAndStartOver) {
  Batches batches({arange(5)}, {.batch_size = 2});
  EXPECT_EQ(batches.per_epoch(), 3);
  EXPECT_TRUE(holds(batches.at(1)[0], {2, 3}));
  EXPECT_TRUE(holds(batches.at(2)[0], {4}));
  EXPECT_TRUE(holds(batches.at(3)[0], {0, 1}));
}

template <class Source>
void expect_range_for_takes_an_epoch(Source source) {
  const auto rest = [&] {
    Tensors parts;
    for (const Tensors& batch : source) {
      parts.push_back(batch[0]);
    }
    return cat(parts);
  };
  EXPECT_TRUE(holds(rest(), {0, 1, 2, 3, 4}));
  EXPECT_EQ(source.steps(), 3);
  StateDict saved;
  for (const Tensors& batch : source) {
    EXPECT_TRUE(holds(batch[0], {0, 1}));
    saved = source.state_dict();
    break;
  }
  EXPECT_TRUE(holds(rest(), {0, 1, 2, 3, 4}));
  source.load_state_dict(saved);
  EXPECT_TRUE(holds(rest(), {2, 3, 4}));
  source.load_state_dict(saved);
  source.next();
  EXPECT_TRUE(holds(rest(), {0, 1, 2, 3, 4}));

  Tensors outer;
  for (const Tensors& batch : source) {
    outer.push_back(batch[0]);
    EXPECT_TRUE(holds(rest(), {0, 1, 2, 3, 4}));
  }
  EXPECT_TRUE(holds(cat(outer), {0, 1, 2, 3, 4}));
}

TEST(Batches, RangeForTakesANewEpochUnlessItResumesOne) {
  expect_range_for_takes_an_epoch(Batches({arange(5)}, {.batch_size = 2}));
  expect_range_for_takes_an_epoch(
      DataLoader(5, [](int64_t i) { return Tensors{full({}, i)}; },
                 {.batch_size = 2, .num_workers = 2}));
}

TEST(Batches, DropLastLeavesOutOnlyAShortBatch) {
  EXPECT_EQ(
      Batches({arange(5)}, {.batch_size = 2, .drop_last = true}).per_epoch(),
      2);
  EXPECT_EQ(
      Batches({arange(6)}, {.batch_size = 2, .drop_last = true}).per_epoch(),
      3);
}

TEST(Batches, EachEpochIsANewPermutation) {
  const Batches batches({arange(50)},
                        {.batch_size = 8, .shuffle = true, .seed = 1});
  const std::vector<double> sorted = arange(50).to_vector<double>();
  EXPECT_TRUE(std::ranges::is_permutation(order_of(batches, 0), sorted));
  EXPECT_TRUE(std::ranges::is_permutation(order_of(batches, 1), sorted));
  EXPECT_NE(order_of(batches, 0), sorted);
  EXPECT_NE(order_of(batches, 0), order_of(batches, 1));
}

TEST(Batches, DependOnTheSeedAndTheStepAlone) {
  const auto seeded = [](std::optional<uint64_t> seed) {
    return Batches({arange(50)},
                   {.batch_size = 8, .shuffle = true, .seed = seed});
  };
  Batches used = seeded(1);
  used.at(40);
  EXPECT_EQ(order_of(used, 2), order_of(seeded(1), 2));
  EXPECT_NE(order_of(used, 2), order_of(seeded(2), 2));

  manual_seed(3);
  const std::vector<double> drawn = order_of(seeded({}), 0);
  EXPECT_NE(order_of(seeded({}), 0), drawn);
  manual_seed(3);
  EXPECT_EQ(order_of(seeded({}), 0), drawn);
}

TEST(Batches, KeepExamplesTogetherAndCopyThem) {
  const Tensor labels = arange(9);
  const Tensor images =
      labels.to(DType::kUInt8).reshape({9, 1, 1, 1}).expand({9, 1, 2, 2});
  const Tensors batch =
      Batches({images, labels}, {.batch_size = 4, .shuffle = true}).at(1);
  EXPECT_EQ(batch[0].shape(), (Shape{4, 1, 2, 2}));
  EXPECT_EQ(batch[0].dtype(), DType::kUInt8);
  EXPECT_TRUE(holds(batch[0].amax({1, 2, 3}), batch[1].to_vector<double>()));
  batch[1].zero_();
  EXPECT_TRUE(holds(labels.sum(), {36}));
}

TEST(Batches, RefuseBadArguments) {
  const Tensor x = arange(3);
  EXPECT_TRUE(fails_with("tensor 1 is [4] and tensor 0 is [3]",
                         [&] { return Batches({x, arange(4)}); }));
  EXPECT_TRUE(fails_with("batch_size must be positive",
                         [&] { return Batches({x}, {.batch_size = 0}); }));
  EXPECT_TRUE(fails_with("3 examples make no batch of 4", [&] {
    return Batches({x}, {.batch_size = 4, .drop_last = true});
  }));
  EXPECT_TRUE(fails_with("step -1 is negative", [&] { Batches({x}).at(-1); }));
}

}  // namespace
}  // namespace tandem::data
