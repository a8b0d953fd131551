#include "cuda/collective.h"

#include <cstddef>
#include <utility>

#include "cuda/api/libraries.h"
#include "cuda/api/nccl.h"
#include "cuda/backend.h"
#include "tensor/fail.h"

namespace tandem::internal::cuda {
namespace {

// Returns whether NCCL has finished with the call on the host.
bool check_nccl(int result, const char* call) {
  if (result != Nccl::kSuccess && result != Nccl::kInProgress) {
    fail("distributed: ", call, ": NCCL failed: ", nccl().error_string(result),
         ". Each rank needs a GPU of its own; NCCL_DEBUG=WARN tells more");
  }
  return result == Nccl::kSuccess;
}

Nccl::Communicator* as_nccl(void* communicator) {
  return static_cast<Nccl::Communicator*>(communicator);
}

Nccl::Type nccl_type(DType dtype) {
  switch (dtype) {
    case DType::kBool:
    case DType::kUInt8:
      return Nccl::kUInt8;
    case DType::kInt8:
      return Nccl::kInt8;
    case DType::kInt32:
      return Nccl::kInt32;
    case DType::kInt64:
      return Nccl::kInt64;
    case DType::kFloat16:
      return Nccl::kFloat16;
    case DType::kBFloat16:
      return Nccl::kBFloat16;
    case DType::kFloat32:
      return Nccl::kFloat32;
    case DType::kFloat64:
      return Nccl::kFloat64;
    case DType::kInt16:
      break;
  }
  fail("NCCL has no ", dtype);
}

// Makes the GPU's context current, which is how NCCL too learns of it.
const Driver& driver_for(Device device) {
  const Stream& stream = gpu(device).stream;
  stream.make_current();
  return stream.driver();
}

}  // namespace

Marker::Marker(Device device) : device_(device) {
  Stream& stream = gpu(device).stream;
  const Stream::Lock lock = stream.lock();
  stream.flush();
  TANDEM_CALL(stream.driver(), cuEventCreate, &event_, CU_EVENT_DISABLE_TIMING);
  TANDEM_CALL(stream.driver(), cuEventRecord, event_, stream.handle());
}

Marker::~Marker() { libraries().driver.cuEventDestroy(event_); }

std::string Collective::new_token(int rank) {
  Nccl::UniqueId id{};
  if (rank == 0) {
    check_nccl(nccl().get_unique_id(&id), "ncclGetUniqueId");
  }
  return {id.bytes, sizeof id.bytes};
}

Collective::Collective(Device device, const std::string& token, int rank,
                       int size)
    : device_(device), rank_(rank) {
  const Driver& driver = driver_for(device);
  TANDEM_CALL(driver, cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
  TANDEM_CALL(driver, cuEventCreate, &done_, CU_EVENT_DISABLE_TIMING);
  Nccl::UniqueId id{};
  token.copy(id.bytes, sizeof id.bytes);
  Nccl::Config not_blocking;
  // NCCL's own thread may still write to the handle, so it gets the member.
  check_nccl(
      nccl().init_rank(reinterpret_cast<Nccl::Communicator**>(&communicator_),
                       size, id, rank, &not_blocking),
      "ncclCommInitRankConfig");
}

// Unlike ncclCommDestroy, an abort does not wait for the other ranks.
Collective::~Collective() { nccl().abort(as_nccl(communicator_)); }

bool Collective::is_idle(const char* call) {
  const Driver& driver = driver_for(device_);
  int state = Nccl::kSuccess;
  check_nccl(nccl().get_async_error(as_nccl(communicator_), &state), call);
  if (!check_nccl(state, call)) {
    return false;
  }
  if (std::exchange(is_launching_, false)) {
    TANDEM_CALL(driver, cuEventRecord, done_, stream_);
  }
  const CUresult status = driver.cuEventQuery(done_);
  if (status != CUDA_ERROR_NOT_READY) {
    driver.check(status, "cuEventQuery");
  }
  return status == CUDA_SUCCESS;
}

void Collective::follow(const Marker& marker) {
  const Driver& driver = driver_for(device_);
  TANDEM_CALL(driver, cuStreamWaitEvent, stream_, marker.event_, 0);
}

void Collective::all_reduce(const char* call, void* values, int64_t count,
                            DType dtype, Reduction reduction) {
  if (dtype == DType::kBool && reduction == Reduction::kSum) {
    reduction = Reduction::kMax;  // A bool must stay 0 or 1.
  }
  note_launch(nccl().all_reduce(values, values, count, nccl_type(dtype),
                                static_cast<int>(reduction),
                                as_nccl(communicator_), stream_),
              call);
}

void Collective::all_gather(const char* call, void* rows, int64_t row_bytes) {
  note_launch(nccl().all_gather(
                  static_cast<std::byte*>(rows) + rank_ * row_bytes, rows,
                  row_bytes, Nccl::kUInt8, as_nccl(communicator_), stream_),
              call);
}

void Collective::broadcast(const char* call, void* bytes, int64_t count,
                           int source) {
  note_launch(nccl().broadcast(bytes, bytes, count, Nccl::kUInt8, source,
                               as_nccl(communicator_), stream_),
              call);
}

void Collective::note_launch(int result, const char* call) {
  check_nccl(result, call);
  is_launching_ = true;
}

}  // namespace tandem::internal::cuda
