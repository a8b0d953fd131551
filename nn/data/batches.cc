#include "nn/data/batches.h"

#include <utility>

#include "autograd/factories.h"
#include "autograd/ops/shape/views.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem::data {
namespace {

int64_t count_examples(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) {
    internal::fail("Batches: the list of tensors is empty");
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Shape& shape = internal::array_of(tensors[i], "Batches").shape();
    if (shape.empty() || shape[0] != tensors[0].size(0)) {
      internal::fail(
          "Batches: the tensors must share a first dimension, but tensor ", i,
          " is ", shape, " and tensor 0 is ", tensors[0].shape());
    }
  }
  return tensors[0].size(0);
}

}  // namespace

Batches::Batches(std::vector<Tensor> tensors, const BatchOptions& options)
    : tensors_(std::move(tensors)),
      sampler_("Batches", count_examples(tensors_), options) {
  for (Tensor& tensor : tensors_) {
    if (!tensor.requires_grad()) {  // A copy would miss an optimizer's steps.
      tensor = internal::in_row_major(tensor);  // Once, not for every batch.
    }
  }
}

std::vector<Tensor> Batches::at(int64_t step) {
  const std::vector<int64_t> examples = sampler_.at(step);
  const Tensor rows = tensor(examples, {std::ssize(examples)});
  std::vector<Tensor> batch;
  batch.reserve(tensors_.size());
  for (const Tensor& tensor : tensors_) {
    batch.push_back(tensor.index_select(0, rows));
  }
  return batch;
}

}  // namespace tandem::data
