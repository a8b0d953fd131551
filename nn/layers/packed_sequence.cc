#include "nn/packed_sequence.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"

namespace tandem::nn::utils::rnn {
namespace {

// Where the rows of a PackedSequence's data lie in the padded batch.
struct Placement {
  explicit Placement(const PackedSequence& packed) {
    const auto sizes = check_defined("PackedSequence", packed.batch_sizes)
                           .to_vector<int64_t>();
    if (sizes.empty() || sizes.back() < 1 ||
        !std::ranges::is_sorted(sizes, std::greater()) ||
        sizes[0] > INT32_MAX) {
      fail(
          "PackedSequence: batch_sizes must be positive, and must not "
          "increase");
    }
    steps = std::ssize(sizes);
    batch = sizes[0];
    const Tensor& sorted = packed.sorted_indices;
    const auto order =
        (sorted.defined()
             ? checked_indices("PackedSequence: sorted index", sorted, batch)
             : arange(batch))
            .to_vector<int64_t>();
    if (std::ssize(order) != batch) {
      fail("PackedSequence: sorted_indices ", sorted.shape(),
           " does not fit a batch of ", batch);
    }
    lengths.resize(batch);
    for (int64_t t = 0; t < steps; ++t) {
      for (int64_t i = 0; i < sizes[t]; ++i) {
        rows.push_back(t * batch + order[i]);
        ++lengths[order[i]];
      }
    }
  }

  int64_t steps, batch;
  std::vector<int64_t> rows;  // Indices into [L * N, ...].
  std::vector<int64_t> lengths;
};

}  // namespace

PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths,
                                    PackOptions options) {
  constexpr const char* kName = "pack_padded_sequence";
  const Shape &shape = shape_of(kName, input),
              &count = shape_of(kName, lengths);
  if (shape.size() < 2 || input.numel() == 0 ||
      count != Shape{shape[options.batch_first ? 0 : 1]}) {
    fail(kName,
         ": needs a batch with elements and a length for each sequence, but "
         "got ",
         shape, " and ", count);
  }
  const Tensor padded = options.batch_first ? input.transpose(0, 1) : input;
  const Tensor given = tensor(lengths.to_vector<int64_t>());
  const auto [longest_first, order] = given.sort(0, {.descending = true});
  const auto sorted = longest_first.to_vector<int64_t>();
  if (sorted.back() < 1 || sorted[0] > padded.size(0)) {
    fail(kName, ": the lengths must be from 1 to ", padded.size(0),
         ", but range from ", sorted.back(), " to ", sorted[0]);
  }
  PackedSequence packed{.batch_sizes =
                            (arange(sorted[0]).unsqueeze(1) < given).sum(1)};
  if (!options.enforce_sorted) {
    packed.sorted_indices = order.to(input.device());
    packed.unsorted_indices = order.argsort().to(input.device());
  } else if (sorted != given.to_vector<int64_t>()) {
    fail(kName,
         ": the lengths must not increase, unless enforce_sorted is false");
  }
  packed.data = pack_like(padded, packed);
  return packed;
}

Tensor pack_like(const Tensor& input, const PackedSequence& like) {
  const Placement placement(like);
  const Shape& shape = shape_of("pack_like", input);
  if (shape.size() < 2 || shape[0] < placement.steps ||
      shape[1] != placement.batch) {
    fail("pack_like: input ", shape, " does not hold ", placement.steps,
         " steps of ", placement.batch, " sequences");
  }
  return input.flatten(0, 1).index_select(
      0, tensor(placement.rows).to(input.device()));
}

std::pair<Tensor, Tensor> pad_packed_sequence(const PackedSequence& packed,
                                              const PadPackedOptions& options) {
  constexpr const char* kName = "pad_packed_sequence";
  const Placement placement(packed);
  const int64_t length = options.total_length.value_or(placement.steps);
  const int64_t rows = std::ssize(placement.rows);
  if (length < placement.steps || length > INT32_MAX) {
    fail(kName, ": total_length ", length, " does not fit a sequence of ",
         placement.steps, " steps");
  }
  Shape row = shape_of(kName, packed.data);
  if (row.empty() || row[0] != rows) {
    fail(kName, ": batch_sizes counts ", rows, " rows, but data is ", row);
  }
  row[0] = 1;
  // The padding reads one more row, after the data.
  const Tensor sources = full({length * placement.batch}, rows)
                             .scatter(0, tensor(placement.rows), arange(rows));
  const Tensor padded =
      cat({packed.data, packed.data.new_full(row, options.padding_value)})
          .index_select(0, sources.to(packed.data.device()))
          .unflatten(0, {length, placement.batch});
  return {options.batch_first ? padded.transpose(0, 1) : padded,
          tensor(placement.lengths)};
}

Tensor pad_sequence(const Tensors& sequences,
                    const PadSequenceOptions& options) {
  if (sequences.empty()) {
    fail("pad_sequence: needs at least one sequence");
  }
  int64_t longest = 0;
  for (const Tensor& sequence : sequences) {
    if (check_defined("pad_sequence", sequence).dim() == 0) {
      fail("pad_sequence: a sequence has no dimensions");
    }
    longest = std::max(longest, sequence.size(0));
  }
  Tensors padded;
  for (const Tensor& sequence : sequences) {
    Shape shape = sequence.shape();
    shape[0] = longest - shape[0];
    const Tensor x = sequence.to(sequences[0].dtype());
    const Tensor padding = x.new_full(shape, options.padding_value);
    padded.push_back(options.pad_left ? cat({padding, x}) : cat({x, padding}));
  }
  return stack(padded, options.batch_first ? 0 : 1);
}

}  // namespace tandem::nn::utils::rnn
