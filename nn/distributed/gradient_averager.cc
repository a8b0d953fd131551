#include "nn/distributed/gradient_averager.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal {
namespace {

using distributed::ReduceOp;

constexpr const char* kAverage = "average_gradients";

// Each tensor's dtype, shape and strides, for the ranks to compare.
std::string describe_parameters(const Tensors& parameters) {
  std::string text;
  for (const Tensor& parameter : parameters) {
    const Array& array = array_of(parameter, kAverage);
    absl::StrAppend(&text, "[", absl::StrJoin(array.shape(), ", "), "] by [",
                    absl::StrJoin(array.strides(), ", "), "] in ",
                    size_of(array.dtype()), " bytes; ");
  }
  return text;
}

int64_t version_of(const Tensor& gradient) {
  return gradient.defined() ? array_of(gradient).storage()->version : 0;
}

}  // namespace

GradientAverager::GradientAverager(Communicator& communicator,
                                   Tensors parameters,
                                   const distributed::WorldOptions& options)
    : communicator_(communicator),
      parameters_(std::move(parameters)),
      options_(options),
      description_(describe_parameters(parameters_)),
      sent_(parameters_.size()) {
  std::vector<uint8_t> trained(parameters_.size());
  std::ranges::transform(parameters_, trained.begin(), &Tensor::requires_grad);
  early_ = divide(trained);
  for (const Bucket& bucket : early_) {
    Tensors& stage = stages_.emplace_back();
    for (const size_t member : bucket.members) {
      stage.push_back(parameters_[member]);
    }
  }
  early_.resize(std::max<size_t>(early_.size(), 1) - 1);
}

// From the last parameter to the first, as a backward pass tends to reach them.
std::vector<GradientAverager::Bucket> GradientAverager::divide(
    std::span<const uint8_t> chosen) const {
  std::vector<Bucket> buckets;
  for (size_t i = parameters_.size(); i-- > 0;) {
    if (chosen[i] == 0) {
      continue;
    }
    const Tensor& parameter = parameters_[i];
    const int64_t width = size_of(parameter.dtype());
    const auto is_open = [&](const Bucket& bucket) {
      const Tensor& first = parameters_[bucket.members[0]];
      return first.dtype() == parameter.dtype() &&
             first.device() == parameter.device() &&
             bucket.size * width < options_.bucket_bytes;
    };
    auto bucket = std::ranges::find_if(buckets, is_open);
    if (bucket == buckets.end()) {
      bucket = buckets.emplace(bucket);
    }
    bucket->members.push_back(i);
    bucket->size += parameter.numel();
  }
  std::ranges::sort(buckets, std::greater(),
                    [](const Bucket& bucket) { return bucket.members.back(); });
  return buckets;
}

// Calls visit(member, its view of `flat`), with the member's dimension order.
template <class Visit>
void GradientAverager::for_each_member(const Bucket& bucket,
                                       Visit visit) const {
  const NoGradGuard no_grad;
  int64_t offset = 0;
  for (const size_t member : bucket.members) {
    const Array& array = array_of(parameters_[member]);
    visit(member,
          wrap(array_of(bucket.flat).view(dense_like(array.layout()), offset)));
    offset += array.numel();
  }
}

// Undefined gradients become zeros.
void GradientAverager::pack(Bucket& bucket) const {
  const Tensor& first = parameters_[bucket.members[0]];
  bucket.flat = exchange_buffer({bucket.size},
                                options_.gradient_dtype.value_or(first.dtype()),
                                first.device());
  for_each_member(bucket, [&](size_t member, const Tensor& place) {
    const Tensor gradient = parameters_[member].grad();
    gradient.defined() ? place.copy_(gradient) : place.zero_();
  });
}

void GradientAverager::send(Bucket& bucket) const {
  bucket.ticket = communicator_.all_reduce(
      {kAverage,
       absl::StrCat("parameters ", absl::StrJoin(bucket.members, " "), ": ")},
      bucket.flat, ReduceOp::kAvg);
}

void GradientAverager::on_stage(size_t stage) {
  Bucket& bucket = early_[stage];
  pack(bucket);
  send(bucket);
  for (const size_t member : bucket.members) {
    const Tensor gradient = parameters_[member].grad();
    sent_[member] = {gradient, version_of(gradient)};
  }
  stages_sent_ = stage + 1;
}

// Every rank must send the same buckets, whatever its pass has reached.
void GradientAverager::on_end() {
  if (!std::exchange(has_ended_, true)) {
    while (stages_sent_ < early_.size()) {
      on_stage(stages_sent_);
    }
    finish(/*in_place=*/true);
  }
}

bool GradientAverager::is_unsent(size_t parameter) const {
  const Tensor gradient = parameters_[parameter].grad();
  const Sent& sent = sent_[parameter];
  if (!gradient.defined() || !sent.gradient.defined()) {
    return gradient.defined() || sent.gradient.defined();
  }
  return !gradient.is_same(sent.gradient) ||
         version_of(gradient) != sent.version;
}

void GradientAverager::finish(bool in_place) {
  const auto count = std::ssize(parameters_);
  std::vector<uint8_t> flags(2 * count);
  const std::span defined = std::span(flags).first(count);
  const std::span unsent = std::span(flags).last(count);
  for (int64_t i = 0; i < count; ++i) {
    defined[i] = parameters_[i].grad().defined() ? 1 : 0;
    unsent[i] = is_unsent(i) ? 1 : 0;
  }
  const auto pack_unsent = [&] {
    std::vector<Bucket> buckets = divide(unsent);
    for (Bucket& bucket : buckets) {
      pack(bucket);
    }
    return buckets;
  };

  // The ranks nearly always agree, so the packing joins the plan that is open.
  std::vector<Bucket> late = pack_unsent();
  const std::vector<uint8_t> own(unsent.begin(), unsent.end());
  // Afterwards the flags say "on some rank".
  communicator_.all_reduce_flags({kAverage, description_}, flags);
  {
    const RecorderScope eager(nullptr);
    if (!std::ranges::equal(own, unsent)) {
      late.clear();
      late = pack_unsent();
    }
    for (Bucket& bucket : late) {
      send(bucket);
    }
  }

  early_.resize(stages_sent_);
  for (std::vector<Bucket>* buckets : {&early_, &late}) {
    for (const Bucket& bucket : std::exchange(*buckets, {})) {
      communicator_.wait(bucket.ticket);
      for_each_member(bucket, [&](size_t member, const Tensor& mean) {
        const Tensor& parameter = parameters_[member];
        if (defined[member] == 0 ||
            (unsent[member] != 0) != (buckets == &late)) {
          return;
        }
        if (const Tensor old = parameter.grad();
            in_place && old.defined() && !old.requires_grad()) {
          old.copy_(mean);
        } else {
          parameter.set_grad(empty_like(parameter).copy_(mean));
        }
      });
    }
  }
  sent_.clear();
}

}  // namespace tandem::internal
