#include "nn/distributed/communicator.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <functional>

#include "tensor/fail.h"

namespace tandem::internal {
namespace {

// MPI takes counts as int, so longer messages are split.
constexpr int64_t kMaxCount = 1 << 30;

// A copy of MPI_COMM_WORLD, so that a program's own messages never mix with
// ours.
MPI_Comm ranks = MPI_COMM_NULL;

void check(int status) {
  if (status != MPI_SUCCESS) {
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(status, text, &length);
    fail("distributed: MPI failed: ", text);
  }
}

void reduce(void* values, int64_t count, int64_t width, MPI_Datatype type,
            MPI_Op op) {
  for (int64_t done = 0; done < count; done += kMaxCount) {
    check(MPI_Allreduce(MPI_IN_PLACE,
                        static_cast<std::byte*>(values) + done * width,
                        std::min(kMaxCount, count - done), type, op, ranks));
  }
}

}  // namespace

Communicator::Communicator()
    : exceptions_at_start_(std::uncaught_exceptions()) {
  static std::atomic<bool> made = false;
  if (made.exchange(true)) {
    fail("distributed::World: a process can make only one");
  }
  int started = 0;
  check(MPI_Initialized(&started));
  owns_mpi_ = started == 0;
  if (int provided = 0; owns_mpi_) {
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  }
  check(MPI_Comm_dup(MPI_COMM_WORLD, &ranks));
  check(MPI_Comm_set_errhandler(ranks, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(ranks, &rank));
  check(MPI_Comm_size(ranks, &size));
  MPI_Comm host = MPI_COMM_NULL;
  check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL,
                            &host));
  check(MPI_Comm_rank(host, &local_rank));
  check(MPI_Comm_free(&host));
}

// MPI_Finalize waits for the other ranks, so it is skipped after a failure.
// When a process exits without it, mpirun kills the others.
Communicator::~Communicator() {
  if (!in_step_ || std::uncaught_exceptions() > exceptions_at_start_) {
    return;
  }
  try {
    agree("its end");
  } catch (const Error&) {
    return;  // The ranks that were still working report it.
  }
  if (owns_mpi_) {
    MPI_Finalize();
  }
}

void Communicator::agree(const char* operation, const std::string& details) {
  if (!in_step_) {
    fail("distributed: cannot ", operation, ", since the ranks have disagreed");
  }
  constexpr size_t kNameWords = 4;
  std::array<int64_t, kNameWords + 1> own{};
  std::string(operation).copy(reinterpret_cast<char*>(own.data()),
                              8 * kNameWords - 1);
  own.back() = static_cast<int64_t>(std::hash<std::string>()(details));
  const std::vector<int64_t> all = gather(own);
  for (int other = 0; other < size; ++other) {
    const int64_t* theirs = &all[other * own.size()];
    in_step_ = std::equal(own.begin(), own.end(), theirs);
    if (!std::equal(own.begin(), own.begin() + kNameWords, theirs)) {
      fail("distributed: rank ", rank, " is at ", operation, ", but rank ",
           other, " is at ", reinterpret_cast<const char*>(theirs));
    }
    if (!in_step_) {
      fail("distributed: ", operation, ": rank ", other,
           " has other tensors than rank ", rank, ", which has ",
           details.substr(0, 300));
    }
  }
}

void Communicator::broadcast(std::string& bytes) const {
  auto length = static_cast<int64_t>(bytes.size());
  check(MPI_Bcast(&length, 1, MPI_INT64_T, 0, ranks));
  bytes.resize(length);
  for (int64_t done = 0; done < length; done += kMaxCount) {
    check(MPI_Bcast(&bytes[done], std::min(kMaxCount, length - done), MPI_BYTE,
                    0, ranks));
  }
}

void Communicator::all_reduce_max(std::span<int64_t> values) const {
  reduce(values.data(), std::ssize(values), 8, MPI_INT64_T, MPI_MAX);
}

std::vector<int64_t> Communicator::gather(
    std::span<const int64_t> values) const {
  std::vector<int64_t> all(size * values.size());
  check(MPI_Allgather(values.data(), values.size(), MPI_INT64_T, all.data(),
                      values.size(), MPI_INT64_T, ranks));
  return all;
}

void Communicator::sum(const Array& array) {
  if (array.numel() == 0 || size == 1) {
    return;
  }
  if (array.device().is_cuda()) {
    return collective_on(array.device())
        .sum(array.data(), array.numel(), array.dtype());
  }
  reduce(array.data(), array.numel(), size_of(array.dtype()),
         array.dtype() == DType::kFloat32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM);
}

// MPI broadcasts the ncclUniqueId (the token) by which NCCL's ranks connect.
cuda::Collective& Communicator::collective_on(Device device) {
  std::unique_ptr<cuda::Collective>& collective = collectives_[device.index()];
  if (collective == nullptr) {
    in_step_ = false;  // If this throws, the other ranks are left inside NCCL.
    std::string token = rank == 0 ? cuda::Collective::new_token() : "";
    broadcast(token);
    collective = std::make_unique<cuda::Collective>(device, token, rank, size);
    in_step_ = true;
  }
  return *collective;
}

}  // namespace tandem::internal
