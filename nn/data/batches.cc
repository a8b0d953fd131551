#include "nn/data/batches.h"

#include <algorithm>
#include <utility>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/random.h"

namespace tandem::data {
namespace {

using internal::fail;

uint64_t draw_seed() {
  const internal::Draws draw = internal::take_draws(1);
  return internal::random_bits(draw.key, draw.counter);
}

int64_t count_examples(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) {
    fail("Batches: the list of tensors is empty");
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Shape& shape = internal::array_of(tensors[i], "Batches").shape();
    if (shape.empty() || shape[0] != tensors[0].size(0)) {
      fail("Batches: the tensors must share a first dimension, but tensor ", i,
           " is ", shape, " and tensor 0 is ", tensors[0].shape());
    }
  }
  return tensors[0].size(0);
}

}  // namespace

Batches::Batches(std::vector<Tensor> tensors, const BatchOptions& options)
    : tensors_(std::move(tensors)),
      options_(options),
      seed_(options.seed      ? *options.seed
            : options.shuffle ? draw_seed()
                              : 0) {
  const int64_t examples = count_examples(tensors_);
  for (Tensor& tensor : tensors_) {
    tensor = tensor.contiguous();  // Once, and not for every batch.
  }
  const int64_t size = options.batch_size;
  if (size < 1) {
    fail("Batches: batch_size must be positive, but is ", size);
  }
  per_epoch_ =
      examples / size + (examples % size != 0 && !options.drop_last ? 1 : 0);
  if (per_epoch_ == 0) {
    fail("Batches: ", examples, " examples make no batch of ", size);
  }
}

std::vector<Tensor> Batches::at(int64_t step) {
  if (step < 0) {
    fail("Batches::at: step ", step, " is negative");
  }
  const int64_t examples = tensors_[0].size(0);
  const int64_t first = step % per_epoch_ * options_.batch_size;
  const int64_t size = std::min(options_.batch_size, examples - first);
  if (options_.shuffle && epoch_ != step / per_epoch_) {
    epoch_ = step / per_epoch_;
    internal::Draws draws = internal::start_of(~seed_);  // Not manual_seed's.
    draws.counter = static_cast<uint64_t>(epoch_) * examples;
    order_ = internal::wrap(permutation(examples, draws));
  }
  const Tensor rows =
      options_.shuffle ? order_.narrow(0, first, size) : arange(size) + first;
  std::vector<Tensor> batch;
  batch.reserve(tensors_.size());
  for (const Tensor& tensor : tensors_) {
    batch.push_back(tensor.index_select(0, rows));
  }
  return batch;
}

}  // namespace tandem::data
