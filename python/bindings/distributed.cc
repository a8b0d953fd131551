// The process's one World. Other threads run while it waits for the ranks.
#include "nn/distributed/gradient_averager.h"
#include "nn/distributed/world_access.h"
#include "python/bindings/table.h"

namespace tandem::python {
namespace {

using distributed::ReduceOp;
using distributed::World;

// It is never destroyed: it ends with the process, when the status is known.
const World* the_world = nullptr;

const World& world() {
  if (the_world == nullptr) {
    raise(PyExc_ValueError, "call init_process_group first");
  }
  return *the_world;
}

template <class Exchange>
auto without_gil(Exchange exchange) {
  const World& ranks = world();
  const WithoutGil others_may_run;
  return exchange(ranks);
}

const Rows kDistributed(kPrivate, [](Table& t) {
  t("_join_world(timeout)", [](std::optional<double> timeout) {
    if (the_world == nullptr) {
      const WithoutGil others_may_run;
      the_world = new World({.timeout = timeout});
    }
    return std::pair<int64_t, int64_t>(world().rank(), world().size());
  });
  t("_all_reduce(tensor, op)", [](T x, const std::string& name) {
    const auto op = choice<ReduceOp>("op", name,
                                     {{"SUM", ReduceOp::kSum},
                                      {"AVG", ReduceOp::kAvg},
                                      {"PRODUCT", ReduceOp::kProduct},
                                      {"MIN", ReduceOp::kMin},
                                      {"MAX", ReduceOp::kMax}});
    without_gil([&](const World& ranks) { ranks.all_reduce(x, op); });
  });
  t("_broadcast(tensor, src)", [](T x, int64_t source) {
    const auto rank =
        static_cast<int>(std::clamp<int64_t>(source, -1, INT_MAX));
    without_gil([&](const World& ranks) { ranks.broadcast(x, rank); });
  });
  t("_all_gather(tensor)", [](T x) {
    return without_gil([&](const World& ranks) { return ranks.all_gather(x); });
  });
  t("_barrier()",
    [] { without_gil([](const World& ranks) { ranks.barrier(); }); });
  // The next backward pass averages these gradients, if the result still lives.
  t("_average_in_next_pass(parameters, bucket_bytes, dtype)",
    [](const Tensors& parameters, int64_t bytes, std::optional<DType> dtype) {
      auto averager = box<internal::GradientAverager>(
          internal::WorldAccess::communicator(world()), parameters,
          distributed::WorldOptions{bytes, {}, dtype});
      internal::watch_next_pass(averager);
      return averager;
    });
  t("_sync_batch_norm(input, running_mean, running_var, weight, bias, "
    "training, momentum, eps)",
    [](T x, const Optional& mean, const Optional& variance,
       const Optional& weight, const Optional& bias, bool training,
       double momentum, double eps) {
      return without_gil([&](const World& ranks) {
        return sync_batch_norm(ranks, x, mean, variance,
                               {weight, bias, training, momentum, eps});
      });
    });
});

}  // namespace
}  // namespace tandem::python
