// The few collective operations that training needs, over MPI and NCCL.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cuda/collective.h"
#include "tensor/core/array.h"

namespace tandem::internal {

class Communicator {
 public:
  Communicator();
  ~Communicator();

  // Throws on every rank unless all pass the same `operation`, a literal, and
  // the same `details`. Every World collective starts here, so mismatched calls
  // give an Error instead of a deadlock.
  void agree(const char* operation, const std::string& details = "");

  void broadcast(std::string& bytes) const;  // From rank 0.
  void all_reduce_max(std::span<int64_t> values) const;
  std::vector<int64_t> gather(std::span<const int64_t> values) const;

  // All-reduces in place. The array is dense, computed, and float32 or float64.
  void sum(const Array& array);

  int rank = 0;
  int size = 1;
  int local_rank = 0;

 private:
  cuda::Collective& collective_on(Device device);

  bool owns_mpi_ = false;
  bool in_step_ = true;  // False once the ranks' calls have diverged.
  int exceptions_at_start_;
  std::map<int, std::unique_ptr<cuda::Collective>> collectives_;  // By GPU.
};

}  // namespace tandem::internal
