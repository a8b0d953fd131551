// Averages over the ranks. Gradients are packed into buckets, since one long
// message is much faster than many short ones.
#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/shape/views.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/distributed/communicator.h"
#include "nn/distributed/distributed.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/recorder.h"

namespace tandem::distributed {
namespace {

using internal::Array;
using internal::array_of;

// Lists each tensor's dtype, shape, strides and device, for agree() to compare.
std::string describe(const char* op, const std::vector<Tensor>& tensors) {
  std::ostringstream text;
  for (const Tensor& tensor : tensors) {
    const DType dtype = array_of(tensor, op).dtype();
    if (dtype != DType::kFloat32 && dtype != DType::kFloat64) {
      internal::fail(op, ": needs float32 or float64, not ", dtype);
    }
    text << dtype << ' ' << tensor.shape() << " by "
         << array_of(tensor).strides()
         << (tensor.device().is_cpu() ? "; " : " on a GPU; ");
  }
  return text.str();
}

// Consecutive parameters of one dtype and device, all-reduced as one buffer.
struct Bucket {
  bool takes(const Tensor& tensor, int64_t most_bytes) const {
    return tensor.dtype() == members[0].dtype() &&
           tensor.device() == members[0].device() &&
           (size + tensor.numel()) * internal::size_of(tensor.dtype()) <=
               most_bytes;
  }

  // Calls visit(member, its view of `flat`), with the member's dimension order.
  template <class Visit>
  void for_each(Visit visit) const {
    int64_t offset = 0;
    for (const Tensor& member : members) {
      visit(member, internal::wrap(array_of(flat).view(
                        dense_like(array_of(member).layout()), offset)));
      offset += member.numel();
    }
  }

  std::vector<Tensor> members;
  int64_t size = 0;
  Tensor flat;
};

// Packs the gradients of the `chosen` parameters. Undefined ones become zeros.
std::vector<Bucket> pack(const std::vector<Tensor>& parameters,
                         std::span<const int64_t> chosen, int64_t most_bytes) {
  std::vector<Bucket> buckets;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (chosen[i] != 0) {
      if (buckets.empty() || !buckets.back().takes(parameters[i], most_bytes)) {
        buckets.emplace_back();
      }
      buckets.back().members.push_back(parameters[i]);
      buckets.back().size += parameters[i].numel();
    }
  }
  for (Bucket& bucket : buckets) {
    const Tensor& first = bucket.members[0];
    bucket.flat = internal::wrap(Array::blank(
        internal::row_major({bucket.size}), first.dtype(), first.device()));
    bucket.for_each([](const Tensor& parameter, const Tensor& place) {
      parameter.grad().defined() ? place.copy_(parameter.grad())
                                 : place.zero_();
    });
  }
  return buckets;
}

// Forces a graph break, since MPI needs values. That also keeps each rank's
// messages in program order, however the compiler schedules its ops.
//
// This can throw on one rank alone, as can any allocation. So such work must
// come before agree() or after the last message, or the others would hang.
void run_recorded(const char* reason) {
  if (internal::Recorder* recorder = internal::current_recorder()) {
    recorder->interrupt(reason);
  }
}

int64_t hash_of_values(const Tensor& tensor) {
  const Array& array = array_of(tensor);
  std::string bytes(array.numel() * internal::size_of(array.dtype()), '\0');
  download(array, array.dtype(), bytes.data(), "average_gradients()");
  return static_cast<int64_t>(std::hash<std::string>()(bytes));
}

}  // namespace

void World::average_gradients(const std::vector<Tensor>& parameters) const {
  constexpr const char* kName = "average_gradients";
  const std::string description = describe(kName, parameters);
  if (size() == 1) {
    return communicator_->agree(kName, description);
  }
  const size_t count = parameters.size();
  std::vector<int64_t> flags(2 * count);
  const std::span present = std::span(flags).first(count);
  const std::span absent = std::span(flags).last(count);
  for (size_t i = 0; i < count; ++i) {
    (parameters[i].grad().defined() ? present : absent)[i] = 1;
  }
  const NoGradGuard no_grad;
  std::vector<Bucket> buckets =
      pack(parameters, present, options_.bucket_bytes);
  run_recorded("average_gradients()");
  std::vector<size_t> unseen;
  std::vector<int64_t> hashes;
  for (size_t i = 0; i < count; ++i) {
    if (!compared_.contains(internal::TensorAccess::pointer(parameters[i]))) {
      unseen.push_back(i);
      hashes.push_back(hash_of_values(parameters[i]));
    }
  }
  communicator_->agree(
      kName, internal::concat(description, unseen.size(), " of them new"));

  // Averaging gradients never reconciles parameters that start out different.
  if (!unseen.empty()) {
    const std::vector<int64_t> all = communicator_->gather(hashes);
    for (size_t k = 0; k < all.size(); ++k) {
      if (all[k] != all[k % unseen.size()]) {
        const size_t i = unseen[k % unseen.size()];
        internal::fail(kName, ": parameter ", i, ", of shape ",
                       parameters[i].shape(), ", has other values on rank ",
                       k / unseen.size(),
                       " than on rank 0; call broadcast(model) first");
      }
    }
    std::erase_if(compared_, [](const auto& old) { return old.expired(); });
    for (const size_t i : unseen) {
      compared_.insert(internal::TensorAccess::pointer(parameters[i]));
    }
  }

  communicator_->all_reduce_max(flags);  // Now they say "on some rank".
  if (!std::ranges::equal(present, absent, std::not_equal_to())) {
    const internal::RecorderScope eager(nullptr);
    buckets.clear();
    buckets = pack(parameters, present, options_.bucket_bytes);
    communicator_->agree("pack its gradients");
  }
  for (const Bucket& bucket : buckets) {
    communicator_->sum(array_of(bucket.flat));
  }
  for (const Bucket& bucket : buckets) {
    bucket.for_each([&](const Tensor& parameter, const Tensor& place) {
      parameter.set_grad(place / size());
    });
  }
}

Tensor World::average(const Tensor& tensor) const {
  const NoGradGuard no_grad;
  const Tensor total = internal::in_row_major(tensor).clone();
  run_recorded("average()");
  communicator_->agree("average", describe("average", {total}));
  communicator_->sum(array_of(total));
  return total / size();
}

}  // namespace tandem::distributed
