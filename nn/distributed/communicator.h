// The collective operations on arrays: through the transport for those on the
// CPU, and through NCCL for those on a GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "autograd/tensor.h"
#include "nn/distributed/courier.h"
#include "nn/distributed/reduce_op.h"

namespace tandem::internal {

// What a rank is doing. Each exchange first compares that with all the others,
// so mismatched calls give an Error and not a deadlock or mixed-up data.
struct Call {
  const char* name;     // A literal.
  std::string details;  // Such as the shapes.
};

class Communicator {
 public:
  using Ticket = std::optional<Courier::Ticket>;  // None for a lone rank.

  explicit Communicator(double limit);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  // Each starts an exchange in place, and is a graph break. The tensor is a
  // new, row-major one, which nothing else may touch until wait() has returned.
  [[nodiscard]] Ticket all_reduce(Call call, const Tensor& tensor,
                                  distributed::ReduceOp op);
  // Each rank brings its own row of `rows`.
  [[nodiscard]] Ticket all_gather(Call call, const Tensor& rows);
  [[nodiscard]] Ticket broadcast(Call call, const Tensor& tensor, int source);

  void wait(const Ticket& ticket);

  // Sets each flag that is set on any rank, and waits. With none, a barrier.
  void all_reduce_flags(Call call, std::span<uint8_t> flags);

  // Waits for all exchanges so far, and returns how many there have been.
  int64_t drain();

  bool has_failed() const;

  Place place;

 private:
  // Defined with NCCL's types, which this header leaves out.
  template <class OnCpu, class OnGpu>
  Ticket start(Call call, const Tensor& tensor, OnCpu on_cpu, OnGpu on_gpu);

  // What the courier's jobs need. It is never destroyed, and null if no
  // launcher has started this process.
  struct Links;
  Links* links_ = nullptr;
  int exceptions_at_start_;
};

// A tensor that exchanges accept, with no values yet.
Tensor exchange_buffer(const Shape& shape, DType dtype, Device device);

// One with the values of `tensor`, which a failed exchange then leaves alone.
Tensor copy_to_send(const char* call, const Tensor& tensor);

}  // namespace tandem::internal
