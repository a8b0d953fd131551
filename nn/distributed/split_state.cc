// Cuts each parameter into a part for every rank, for ZeroRedundancyOptimizer.
#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "autograd/ops/shape/views.h"
#include "nn/distributed/world_access.h"
#include "nn/optim/partition.h"

namespace tandem::internal {
namespace {

// The order of elements must follow from the shape alone, since a tensor's
// layout can change. This one is how convolutions hold their weights.
Tensor channels_last(const Tensor& x) {
  return x.dim() > 2 ? movedim(x.detach(), 1, -1) : x.detach();
}

// The parts of a tensor are stretches of its elements, in that order. They
// are of one length, as an all-gather needs, so the last may end in zeros.
class EvenParts final : public Partition {
 public:
  explicit EvenParts(const distributed::World& world) : world_(world) {}

  Tensor part_of(const Tensor& whole) const override {
    const int64_t count = whole.numel(), length = part_length(whole);
    const int64_t first = std::min(count, world_.rank() * length);
    const int64_t own = std::min(count - first, length);
    const Tensor part =
        regroup(channels_last(whole), {count}).narrow(0, first, own);
    return own < length ? cat({part, part.new_zeros({length - own})}) : part;
  }

  void join(std::span<const Tensor> parts,
            std::span<const Tensor> wholes) const override {
    const NoGradGuard no_grad;
    while (!parts.empty()) {
      const size_t count = bucket_length(parts);
      join_bucket(parts.first(count), wholes.first(count));
      parts = parts.subspan(count), wholes = wholes.subspan(count);
    }
  }

 private:
  int64_t part_length(const Tensor& whole) const {
    return (whole.numel() + world_.size() - 1) / world_.size();
  }

  // How many of the first parts travel together.
  size_t bucket_length(std::span<const Tensor> parts) const {
    size_t count = 0;
    int64_t bytes = 0;
    while (count < parts.size() && parts[count].dtype() == parts[0].dtype() &&
           parts[count].device() == parts[0].device() &&
           bytes < WorldAccess::options(world_).bucket_bytes) {
      bytes +=
          world_.size() * parts[count++].numel() * size_of(parts[0].dtype());
    }
    return count;
  }

  void join_bucket(std::span<const Tensor> parts,
                   std::span<const Tensor> wholes) const {
    std::vector<int64_t> lengths;
    int64_t total = 0;
    for (const Tensor& part : parts) {
      total += lengths.emplace_back(part.numel());
    }
    const Tensor rows = exchange_buffer({world_.size(), total},
                                        parts[0].dtype(), parts[0].device());
    const auto for_each_column = [&](auto visit) {
      int64_t first = 0;
      for (size_t i = 0; i < parts.size(); first += lengths[i++]) {
        visit(i, rows.narrow(1, first, lengths[i]));
      }
    };
    for_each_column([&](size_t i, const Tensor& column) {
      column[world_.rank()].copy_(parts[i]);
    });
    Communicator& communicator = WorldAccess::communicator(world_);
    communicator.wait(communicator.all_gather(
        {"ZeroRedundancyOptimizer",
         absl::StrCat("parts of ", absl::StrJoin(lengths, " "), " in ")},
        rows));
    for_each_column([&](size_t i, const Tensor& column) {
      const Tensor whole = channels_last(wholes[i]);
      const Tensor all = regroup(column, {column.numel()});
      whole.copy_(regroup(all.narrow(0, 0, whole.numel()), whole.shape()));
    });
  }

  const distributed::World& world_;
};

}  // namespace

std::shared_ptr<const Partition> partition_among(
    const distributed::World& world) {
  return world.size() > 1 ? std::make_shared<EvenParts>(world) : nullptr;
}

}  // namespace tandem::internal
