// index_put_, against a reference that rebuilds the whole tensor.
#include <random>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(IndexedWrites);

using Indices = std::vector<TensorIndex>;

Tensor integers(const std::vector<int64_t>& values) {
  return tensor(values, {std::ssize(values)});
}

// Numbers the elements, reads x[indices] of those numbers, and so finds the
// last value that lands on each element. As in PyTorch, all that land there get
// its gradient.
Tensor rebuilt(T x, const Indices& indices, T values) {
  const Tensor places = arange(x.numel()).reshape(x.shape()).index(indices);
  const std::vector<int64_t> targets = places.to_vector<int64_t>();
  std::vector<int64_t> sources = arange(x.numel()).to_vector<int64_t>();
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    sources[targets[i]] = x.numel() + i;
  }
  const Tensor all = values.expand(places.shape()).flatten();
  return cat({x.flatten(), all.detach()})
      .index_select(0, integers(sources))
      .index_add(0, integers(targets), all - all.detach())
      .reshape(x.shape());
}

class RandomWrite {
 public:
  explicit RandomWrite(int seed) : random_(seed), layout_(choose(4)) {
    manual_seed(seed);
    start = randn({3, 4, 2, 3}, {DType::kFloat64, {}, true});
    const Shape shape = target_in(start).shape();
    const Shape picks = std::vector<Shape>{{4}, {2, 3}, {1}, {0}}[choose(4)];
    // A mask's count would not broadcast with other tensors.
    const int64_t mask_at = choose(3) == 0 ? choose(3) : -1;
    for (int64_t d = 0, end = 1 + choose(4); d < end; ++d) {
      if (d == mask_at) {
        const int64_t rank = choose(3);
        indices.emplace_back(
            rand(Shape(shape.begin() + d, shape.begin() + d + rank)) < 0.6);
        d += rank - 1;
        end = rank == 0 ? d : end;
      } else {
        add_index(shape[d], mask_at < 0 ? picks : Shape{});
      }
    }
    Shape sizes = target_in(start).index(indices).shape();
    for (int64_t& size : sizes) {
      size = choose(4) == 0 ? 1 : size;
    }
    values = randn(Shape(sizes.begin() + choose(2) * choose(1 + sizes.size()),
                         sizes.end()),
                   {DType::kFloat64, {}, true});
  }

  Tensor target_in(T base) const {
    return layout_ == 0   ? base.permute({2, 0, 3, 1})
           : layout_ == 1 ? base.index({Slice(1), Slice(1, 4, 2)})
           : layout_ == 2 ? base.narrow(3, 1, 2)
                          : base;
  }

  Tensor start, values;
  Indices indices;

 private:
  int64_t choose(size_t count) { return random_() % count; }

  void add_index(int64_t size, const Shape& picks) {
    if (choose(8) == 0) {
      indices.emplace_back(kNewAxis);
    }
    // clang-format off
    switch (choose(7)) {
      case 0:  indices.emplace_back(choose(2 * size) - size); break;
      case 1:  indices.emplace_back(Slice(choose(2), {}, 1 + choose(2))); break;
      case 2:  indices.emplace_back(Slice()); break;
      case 3:  indices.emplace_back(randint(-size, size, {})); break;
      case 4:  indices.emplace_back(randint(0, size, picks, {DType::kInt32})); break;
      default: indices.emplace_back(randint(-size, size, picks));
    }
    // clang-format on
  }

  std::minstd_rand random_;
  int64_t layout_;
};

// The result, and its first and second derivatives.
Tensors with_derivatives(T result, const Tensors& inputs) {
  const Tensor loss = (result.sin() * arange(result.size(-1))).sum();
  Tensors all{result};
  Tensor total = result.sum();
  const Tensors firsts = grad({loss}, inputs, {.create_graph = true});
  for (size_t i = 0; i < inputs.size(); ++i) {
    all.push_back(firsts[i].defined() ? firsts[i] : zeros_like(inputs[i]));
    total = total + all.back().square().sum();
  }
  const Tensors seconds = grad({total}, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    all.push_back(seconds[i].defined() ? seconds[i] : zeros_like(inputs[i]));
  }
  return all;
}

TEST_P(IndexedWrites, AgreeWithRebuildingTheTensor) {
  const auto write = wrap([](const RandomWrite& w) {
    const Tensor x = w.start.clone();
    w.target_in(x).index_put_(w.indices, w.values);
    return with_derivatives(x, {w.start, w.values});
  });
  for (int seed = 1; seed <= 300; ++seed) {
    SCOPED_TRACE(seed);
    const RandomWrite w(seed);
    const Tensor x = w.start.clone();
    w.target_in(x).copy_(rebuilt(w.target_in(w.start), w.indices, w.values));
    const Tensors expected = with_derivatives(x, {w.start, w.values});
    const Tensors actual = write(w);
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_TRUE(same(actual[i], expected[i])) << i;
    }
  }
}

TEST_P(IndexedWrites, DropLeadingDimensionsOfOne) {
  const Tensor x = zeros({3, 2}), row = tensor({1, 2}, {1, 1, 1, 2});
  wrap([&] {
    x.index_put_({0}, row);
    x.index_put_({integers({1})}, row * 2);
    x.index_put_({arange(3) == 2}, row * 3);
  })();
  EXPECT_TRUE(holds(x, {1, 2, 2, 4, 3, 6}));
  EXPECT_TRUE(
      holds(zeros({3, 4}).index_put_({0}, ones({1, 4})).sum(1), {4, 0, 0}));
  EXPECT_TRUE(raises([&] { x.index_put_({integers({1})}, ones({2, 1, 2})); },
                     {"index_put_", "[2, 1, 2]", "[1, 2]"}));
}

TEST_P(IndexedWrites, BreakNoGraphForIndicesOrAMaskThatTheCallComputed) {
  const Tensor x = constant({1, 5, 2, 7});
  wrap([&] {
    x.index_put_({x.argmax(0, true)}, 0);
    x.index_put_({x.argmax()}, -x[0]);
    x.index_put_({x > 0}, 3);
  })();
  EXPECT_TRUE(holds(x, {3, -1, 3, 0}));
}

TEST_P(IndexedWrites, ReadTheirOperandsBeforeTheyWrite) {
  const Tensor x = integers({3, 2, 1, 0}), y = constant({1, 2, 3, 4});
  wrap([&] {
    y.index_put_({x}, y);
    x.index_put_({x}, x);
  })();
  EXPECT_TRUE(holds(y, {4, 3, 2, 1}));
  EXPECT_TRUE(holds(x, {0, 1, 2, 3}));
}

TEST_P(IndexedWrites, ThatAreRefusedChangeNothing) {
  const Tensor x = constant({1, 2}), first = integers({0});
  const auto put = wrap([](T x, T index) { x.index_put_({index + 0}, 9); });
  EXPECT_TRUE(
      raises([&] { put(x, integers({0, 2})); }, {"index: 2", "-2 to 1"}));
  EXPECT_TRUE(raises([&] { put(x.expand({2, 2}), first); }, {"share memory"}));
  EXPECT_TRUE(raises([&] { put(leaf({1}), first); }, {"index_put_", "leaf"}));
  EXPECT_TRUE(raises([&] { put(zeros({0}), first); }, {"empty dimension"}));
  EXPECT_TRUE(holds(x, {1, 2}));

  const Tensor y = leaf({1}).exp();
  put(y.detach(), first);
  EXPECT_TRUE(raises([&] { y.backward(); }, {"modified", "index_put_"}));
}

}  // namespace
}  // namespace tandem::test
