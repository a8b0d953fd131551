#include "nn/packed_sequence.h"

#include "tests/ops/expect.h"

namespace tandem::nn::utils::rnn {
namespace {

using test::fails_with;
using test::holds;

TEST(PackedSequence, HoldsStepsInOrderOfLengthAndPadsBack) {
  const Tensor x = tensor({1, 2, 3, 4, 5, 6, 7, 8, 9}, {3, 3}).requires_grad_();
  const PackedSequence packed = pack_padded_sequence(
      x, tensor({1, 3, 2}), {.batch_first = true, .enforce_sorted = false});
  EXPECT_TRUE(holds(packed.data, {4, 7, 1, 5, 8, 6}));
  EXPECT_TRUE(holds(packed.batch_sizes, {3, 2, 1}));
  EXPECT_TRUE(holds(packed.unsorted_indices, {2, 0, 1}));
  const auto [padded, lengths] = pad_packed_sequence(packed, {true, -1, 4});
  EXPECT_TRUE(holds(padded, {1, -1, -1, -1, 4, 5, 6, -1, 7, 8, -1, -1}));
  EXPECT_TRUE(holds(lengths, {1, 3, 2}));
  padded.sum().backward();
  EXPECT_TRUE(holds(x.grad(), {1, 0, 0, 1, 1, 1, 1, 1, 0}));
}

TEST(PackedSequence, RefusesWhatDoesNotFit) {
  const Tensor x = ones({3, 2});
  EXPECT_TRUE(fails_with("must not increase",
                         [&] { pack_padded_sequence(x, tensor({1, 2})); }));
  EXPECT_TRUE(fails_with("from 1 to 3",
                         [&] { pack_padded_sequence(x, tensor({4, 2})); }));
  EXPECT_TRUE(fails_with("counts 4 rows",
                         [&] { pad_packed_sequence({x, tensor({2, 2})}); }));
  EXPECT_TRUE(fails_with("total_length 1", [&] {
    pad_packed_sequence({x, tensor({2, 1})}, {.total_length = 1});
  }));
}

TEST(PadSequence, PadsEitherSide) {
  const Tensors sequences{tensor({1, 2}), tensor({3})};
  EXPECT_TRUE(holds(pad_sequence(sequences), {1, 3, 2, 0}));
  EXPECT_TRUE(holds(pad_sequence(sequences, {true, 9, true}), {1, 2, 9, 3}));
}

}  // namespace
}  // namespace tandem::nn::utils::rnn
