// Batches of sequences of different lengths, padded or packed, as in
// torch.nn.utils.rnn. Packing and unpacking read the lengths, which is a graph
// break. The recurrent layers need neither: they take padded sequences with
// their lengths.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "autograd/tensor.h"

namespace tandem::nn::utils::rnn {

struct PackedSequence {
  Tensor
      data;  // Every sequence's first step, then the second steps, and so on.
  Tensor batch_sizes;  // How many sequences have each step: int64, on the CPU.
  // The sequences from the longest to the shortest, and the inverse of that
  // permutation. Both are undefined if they came in that order.
  Tensor sorted_indices, unsorted_indices;
};

struct PackOptions {
  bool batch_first = false;
  bool enforce_sorted = true;  // The lengths must not increase.
};

// `input` is [L, N, ...], and `lengths` has N integers from 1 to L.
PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths,
                                    PackOptions options = {});

// The `data` that packs `input` [L, N, ...] as `like` is packed.
Tensor pack_like(const Tensor& input, const PackedSequence& like);

struct PadPackedOptions {
  bool batch_first = false;
  double padding_value = 0;
  std::optional<int64_t> total_length;  // By default, that of the longest.
};

// Returns the sequences as [L, N, ...], and their lengths on the CPU.
std::pair<Tensor, Tensor> pad_packed_sequence(
    const PackedSequence& packed, const PadPackedOptions& options = {});

struct PadSequenceOptions {
  bool batch_first = false;
  double padding_value = 0;
  bool pad_left = false;
};

// Stacks N tensors [length, ...] as [L, N, ...], where L is the longest length.
Tensor pad_sequence(const Tensors& sequences,
                    const PadSequenceOptions& options = {});

}  // namespace tandem::nn::utils::rnn
