// What a training loop uses besides ops: generators, the thread count, kinds of
// error, and memory that it shares. Also which ops break a graph.
#include <array>
#include <memory>
#include <thread>
#include <type_traits>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(HostInterface);

// x[0] = y would change a temporary, so it does not compile.
static_assert(!std::is_assignable_v<decltype(Tensor()[0]), Tensor>);
static_assert(!std::is_assignable_v<decltype(Tensor()[0]), double>);
static_assert(std::is_assignable_v<Tensor&, Tensor>);

TEST(Version, HasTheSameNumbersInItsText) {
  EXPECT_EQ(TANDEM_VERSION, std::to_string(TANDEM_VERSION_MAJOR) + "." +
                                std::to_string(TANDEM_VERSION_MINOR) + "." +
                                std::to_string(TANDEM_VERSION_PATCH));
}

TEST(Sizes, BindToNames) {
  const Tensor x = ones({2, 3, 4});
  const auto [batch, length, width] = x.sizes<3>();
  EXPECT_EQ(Shape({batch, length, width}), x.shape());
  EXPECT_TRUE(
      raises([&] { x.sizes<2>(); }, {"expected 2 dimensions", "[2, 3, 4]"}));
}

Tensor draws(TensorOptions options) {
  return cat({rand({3}, options), randn({3}, options),
              randint(99, {3}, options), randperm(5, options),
              randn_like(ones({2}), options)});
}

TEST_P(HostInterface, AGeneratorGivesItsSeedsNumbersAndLeavesTheRngAlone) {
  manual_seed(7);
  const Tensor first = draws({}), second = draws({}), state = get_rng_state();
  Generator generator(7);
  const auto draw =
      wrap([](Generator* from) { return draws({.generator = *from}); });
  EXPECT_TRUE(same(draw(&generator), first));
  Generator copy = generator;
  EXPECT_TRUE(same(draw(&generator), second));
  EXPECT_TRUE(same(draw(&copy), second));
  generator.manual_seed(7);
  EXPECT_TRUE(same(draw(&generator), first));
  EXPECT_EQ(get_rng_state().to_vector<int64_t>(), state.to_vector<int64_t>());
}

TEST_P(HostInterface, AGeneratorGuardServesEveryRandomOpAndSavesItsState) {
  const auto draw = wrap([] {
    const Tensor x = ones({16});
    return cat({nn::dropout(x, 0.5), bernoulli(x / 2), multinomial(x, 4),
                x.clone().normal_()});
  });
  manual_seed(3);
  const Tensor first = draw(), second = draw(), outside = get_rng_state();
  Generator generator(3);
  {
    const GeneratorGuard guard(generator);
    EXPECT_TRUE(same(draw(), first));
    const Tensor saved = get_rng_state();
    draw();
    set_rng_state(saved);
    EXPECT_TRUE(same(draw(), second));
    manual_seed(0);
  }
  EXPECT_EQ(get_rng_state().to_vector<int64_t>(), outside.to_vector<int64_t>());
}

TEST_P(HostInterface, TheThreadCountMayChangeBetweenCalls) {
  const int64_t original = get_num_threads();
  const Tensor x = randint(3, {4, 16, 48, 48}) * 1.0,
               w = randint(3, {8, 16, 1, 1}) * 1.0;
  const auto run = wrap([&] {
    const Tensor y = nn::conv2d(x, w).reshape({256, -1});
    return matmul(y.sort().values.cumsum(0) % 2, (y % 2).t()).sum(0);
  });
  set_num_threads(1);
  const Tensor alone = run();
  for (const int64_t count : {3, 2}) {
    set_num_threads(count);
    EXPECT_EQ(get_num_threads(), count);
    EXPECT_TRUE(same(run(), alone));
  }
  std::thread([] { set_num_threads(5); }).join();
  EXPECT_TRUE(raises([] { set_num_threads(0); }, {"set_num_threads", "is 0"}));
  EXPECT_EQ(get_num_threads(), 2);
  set_num_threads(original);
}

// A compiled call finds each of these late.
TEST_P(HostInterface, ErrorsHaveKinds) {
  const Tensor x = ones({2, 3}), labels = full({2}, 1);
  const nn::Embedding table(2, 4);
  for (const std::function<void()>& action : std::vector<std::function<void()>>{
           [&] { nn::cross_entropy(x, late(labels) + 2); },
           [&] { table(late(labels) + 1); },
           [&] { bernoulli(late(x) + 1); },
           [&] { multinomial(late(x) * -1, 1); },
           [&] { labels % (late(labels) - 1); },
           [&] { matmul(x, x.t()).inverse(); },
       }) {
    EXPECT_THROW(wrap(action)(), DataError);
  }
  EXPECT_THROW(wrap([] { return ones({int64_t{1} << 45}); })(),
               OutOfMemoryError);
  EXPECT_THROW(load_npy(testing::TempDir() + "/absent.npy"), FileError);
  EXPECT_TRUE(holds(wrap([&] { return x.sum(); })(), {6}));
}

TEST_P(HostInterface, SortingAndSamplingDoNotBreakTheGraph) {
  const auto pick = wrap([](T logits) {
    const Extrema best = (logits * 2).topk(2);
    const Tensor drawn = multinomial(best.values.softmax(-1), 2);
    const Tensor kept = bernoulli(best.values.sigmoid().round());
    return (best.indices.gather(0, drawn) * kept).sort().values;
  });
  EXPECT_TRUE(holds(pick(constant({1, 3, 0, 2})), {1, 3}));
}

TEST_P(HostInterface, AShapeThatDependsOnDataBreaksTheGraphOnce) {
  const Tensor x = leaf({1, -2, 3});
  EXPECT_TRUE(holds(wrap([&] { return (x > 0).nonzero(); })(), {0, 2}));
  wrap([&] { (x * x).masked_select(x > 0).sum().backward(); })();
  EXPECT_TRUE(holds(x.grad(), {2, 0, 6}));
  EXPECT_TRUE(holds(wrap([&] { return x.repeat_interleave((x > 0) * 2); })(),
                    {1, 1, 3, 3}));
  expected_breaks = 3;
}

TEST_P(HostInterface, ABlobIsSharedBothWays) {
  std::array<float, 4> memory{1, 2, 3, 4};
  const Tensor x = from_blob(memory.data(), {2, 2});
  const auto twice = wrap([&] { return x * 2; });
  EXPECT_TRUE(holds(twice(), {2, 4, 6, 8}));
  memory[0] = 5;
  EXPECT_TRUE(holds(twice(), {10, 4, 6, 8}));
  wrap([&] { x[1].add_(twice()[0]); })();
  EXPECT_EQ(memory, (std::array<float, 4>{5, 2, 13, 8}));
  EXPECT_EQ(x[1].data_ptr<float>(), &memory[2]);
  expected_breaks = 1;
}

TEST_P(HostInterface, ABlobMayBeRefilledDuringACall) {
  std::array<float, 2> memory{1, 2};
  const Tensor x = from_blob(memory.data(), {2});
  const Tensor sum = wrap([&] {
    const Tensor before = x * 2;
    memory = {100, 200};
    return before + x;
  })();
  EXPECT_TRUE(holds(sum, {102, 204}));
}

TEST_P(HostInterface, ARowOfALargeBlobIsReadAtOnce) {
  std::vector<float> memory(1 << 20, 1);
  const Tensor table = from_blob(memory.data(), {1 << 19, 2});
  const Tensor row = wrap([&] {
    const Tensor picked = table.index_select(0, arange(1));
    memory[0] = 5;
    return picked * 2;
  })();
  EXPECT_TRUE(holds(row, {2, 2}));
  expected_breaks = 1;
}

TEST_P(HostInterface, ABadIndexOrDimensionIsAnIndexError) {
  const Tensor x = ones({2, 3});
  EXPECT_THROW(wrap([&] { return (x * 2)[2]; })(), IndexError);
  EXPECT_THROW(wrap([&] { return x.sum(2); })(), IndexError);
  EXPECT_THROW(wrap([&] { return x.index({0, 0, 0}); })(), IndexError);
}

TEST_P(HostInterface, ABackwardPassMayStartFromSeveralTensors) {
  const Tensor x = leaf({1}), y = leaf({2});
  wrap([&] { autograd::backward({x * y, x * 5}, {.inputs = {x, x}}); })();
  EXPECT_TRUE(holds(x.grad(), {7}));
  EXPECT_FALSE(y.grad().defined());
  wrap([&] { autograd::backward({x * y, x * 5}); })();
  EXPECT_TRUE(holds(x.grad(), {14}));
  EXPECT_TRUE(holds(y.grad(), {1}));
}

TEST_P(HostInterface, AnyStridesMakeAView) {
  const Tensor x = leaf({0, 1, 2, 3, 4, 5});
  const Tensor view = wrap([&] { return as_strided(x, {2, 2}, {1, 3}, 1); })();
  EXPECT_TRUE(holds(view, {1, 4, 2, 5}));
  view.square().sum().backward();
  EXPECT_TRUE(holds(x.grad(), {0, 2, 4, 0, 8, 10}));
  EXPECT_TRUE(
      raises([&] { as_strided(x, {2, 2}, {1, 3}, 2); }, {"6 elements"}));
  EXPECT_TRUE(raises([&] { as_strided(x, {2, 2}, {1, 1}); }, {"overlaps"}));
}

TEST_P(HostInterface, AMemoryFormatChangesOnlyStrides) {
  const Tensor x = arange(24).view({1, 2, 3, 4});
  const Tensor y =
      wrap([&] { return contiguous(x, MemoryFormat::kChannelsLast); })();
  EXPECT_EQ(y.strides(), Shape({24, 1, 8, 2}));
  EXPECT_EQ(y.to_vector<int64_t>(), x.to_vector<int64_t>());
  EXPECT_TRUE(is_contiguous(y, MemoryFormat::kChannelsLast));
  EXPECT_FALSE(is_contiguous(y));
  EXPECT_TRUE(raises([&] { contiguous(x, MemoryFormat::kChannelsLast3d); },
                     {"channels_last_3d"}));
}

TEST_P(HostInterface, APointerStaysGoodThroughLaterWrites) {
  const Tensor x = constant({1, 2});
  float* data = wrap([&] { return x.add_(1).data_ptr<float>(); })();
  EXPECT_EQ(data[1], 3);
  data[0] = 7;
  wrap([&] { x.copy_(x * 2); })();
  EXPECT_EQ(data[0], 14);
  expected_breaks = 2;
}

TEST(Blobs, KeepTheirOwnerAndRefuseMisuse) {
  auto owner = std::make_shared<std::vector<int32_t>>(6, 9);
  const std::weak_ptr<void> watch = owner;
  Tensor row = from_blob(owner->data(), {2, 3}, owner)[1];
  owner.reset();
  EXPECT_TRUE(holds(row, {9, 9, 9}));
  EXPECT_TRUE(raises([&] { row.data_ptr<float>(); },
                     {"data_ptr", "int32, not float32"}));
  EXPECT_FALSE(watch.expired());
  row = Tensor();
  EXPECT_TRUE(watch.expired());

  EXPECT_TRUE(
      raises([] { from_blob<float>(nullptr, {2}); }, {"from_blob", "null"}));
  const Tensor nothing = from_blob<float>(nullptr, {0, 2});
  EXPECT_TRUE(holds(nothing.sum(), {0}));
  nothing.data_ptr<float>();
}

}  // namespace
}  // namespace tandem::test
