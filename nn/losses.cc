#include "nn/losses.h"

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tensor_impl.h"
#include "nn/activations.h"
#include "tensor/fail.h"
#include "tensor/routines.h"

namespace tandem::nn {
namespace {

using internal::array_of;
using internal::fail;

Tensor reduce(const Tensor& losses, Reduction reduction) {
  switch (reduction) {
    case Reduction::kMean:
      return losses.mean();
    case Reduction::kSum:
      return losses.sum();
    default:
      return losses;
  }
}

// Returns the dimension of the classes.
int64_t check_cross_entropy(const Tensor& logits, const Tensor& labels,
                            const CrossEntropyOptions& options) {
  constexpr const char* kName = "cross_entropy";
  const Shape& shape = array_of(logits, kName).shape();
  if (shape.empty() || !internal::is_floating(logits.dtype())) {
    fail(kName, ": logits must be floating-point [C] or [N, C, ...], but are ",
         logits.dtype(), " ", shape);
  }
  const int64_t dim = shape.size() == 1 ? 0 : 1;
  Shape expected = shape;
  expected.erase(expected.begin() + dim);
  const DType dtype = array_of(labels, kName).dtype();
  if (labels.shape() != expected || internal::is_floating(dtype) ||
      dtype == DType::kBool) {
    fail(kName, ": logits ", shape, " need integer labels of shape ", expected,
         ", but the labels are ", dtype, " ", labels.shape());
  }
  if (options.weight.defined() && options.weight.shape() != Shape{shape[dim]}) {
    fail(kName, ": weight must have shape [", shape[dim], "], but has ",
         options.weight.shape());
  }
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail(kName, ": label_smoothing must be between 0 and 1, but is ",
         options.label_smoothing);
  }
  return dim;
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target,
                const LossOptions& options) {
  internal::broadcast_shapes("mse_loss", array_of(input, "mse_loss").shape(),
                             array_of(target, "mse_loss").shape());
  return reduce((input - target).square(), options.reduction);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options) {
  const int64_t dim = check_cross_entropy(logits, labels, options);
  const int64_t classes = logits.size(dim);
  const Tensor indices = labels.to(DType::kInt64);
  internal::check_indices(array_of(indices), {classes, options.ignore_index,
                                              "cross_entropy: label"});

  Shape along = Shape::filled(logits.dim(), 1);
  along[dim] = classes;
  const Tensor is_label =
      indices.unsqueeze(dim) ==
      arange(classes, {.device = logits.device()}).reshape(along);
  const Tensor counts = indices != options.ignore_index;
  const Tensor weight =
      options.weight.defined() ? options.weight.reshape(along) : Tensor();
  Tensor scores = logits.log_softmax(dim);
  if (weight.defined()) {
    scores = scores * weight;
  }
  Tensor score = where(is_label, scores, 0).sum(dim);
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    score = (1 - smoothing) * score + smoothing * scores.mean(dim);
  }
  const Tensor losses = where(counts, -score, 0);
  if (options.reduction != Reduction::kMean || losses.numel() == 0) {
    return reduce(losses, options.reduction);
  }
  return losses.sum() / (weight.defined()
                             ? counts * where(is_label, weight, 0).sum(dim)
                             : counts)
                            .sum();
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits,
                                        const Tensor& target,
                                        const BCEWithLogitsOptions& options) {
  constexpr const char* kName = "binary_cross_entropy_with_logits";
  const Shape& shape = array_of(logits, kName).shape();
  if (array_of(target, kName).shape() != shape) {
    fail(kName, ": the target's shape ", target.shape(),
         " must equal the logits' ", shape);
  }
  for (const Tensor& weight : {options.weight, options.pos_weight}) {
    if (weight.defined() && !internal::broadcasts_to(weight.shape(), shape)) {
      fail(kName, ": a weight of shape ", weight.shape(),
           " does not broadcast to the logits' ", shape);
    }
  }
  Tensor surprise = softplus(-logits);
  if (options.pos_weight.defined()) {
    surprise = surprise * ((options.pos_weight - 1) * target + 1);
  }
  const Tensor losses = (1 - target) * logits + surprise;
  return reduce(options.weight.defined() ? losses * options.weight : losses,
                options.reduction);
}

}  // namespace tandem::nn
