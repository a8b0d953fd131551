// Averages one step's gradients over the ranks. They travel in *buckets*, since
// one long message is much faster than many short ones.
//
// As the watcher of a backward pass, it sends every bucket but the last when
// the pass has completed it. At the end the ranks agree on which gradients are
// still to go: the last bucket's, and any that have changed since they left.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "autograd/tape/leaf_watcher.h"
#include "nn/distributed/communicator.h"
#include "nn/distributed/distributed.h"

namespace tandem::internal {

class GradientAverager final : public LeafWatcher {
 public:
  GradientAverager(Communicator& communicator, Tensors parameters,
                   const distributed::WorldOptions& options);

  // Without a pass to watch. It gives each parameter a new gradient tensor.
  void average() { finish(/*in_place=*/false); }

  const std::vector<Tensors>& stages() const override { return stages_; }
  void on_stage(size_t stage) override;
  void on_end() override;

 private:
  // Parameters of one dtype and device, whose gradients travel as one tensor.
  struct Bucket {
    std::vector<size_t> members;  // Their places in `parameters_`.
    int64_t size = 0;
    Tensor flat;
    Communicator::Ticket ticket;
  };

  // A gradient as it was when its bucket left.
  struct Sent {
    Tensor gradient;
    int64_t version = 0;
  };

  std::vector<Bucket> divide(std::span<const uint8_t> chosen) const;
  template <class Visit>
  void for_each_member(const Bucket& bucket, Visit visit) const;
  void pack(Bucket& bucket) const;
  void send(Bucket& bucket) const;
  bool is_unsent(size_t parameter) const;
  void finish(bool in_place);

  Communicator& communicator_;
  const Tensors parameters_;
  const distributed::WorldOptions options_;
  const std::string description_;
  std::vector<Bucket> early_;  // One for each stage but the last.
  std::vector<Tensors> stages_;
  size_t stages_sent_ = 0;
  std::vector<Sent> sent_;
  bool has_ended_ = false;
};

}  // namespace tandem::internal
