#include "cuda/collective.h"

#include "cuda/api/libraries.h"
#include "cuda/api/nccl.h"
#include "cuda/backend.h"
#include "tensor/fail.h"

namespace tandem::internal::cuda {
namespace {

const Nccl& nccl() {
  static const Nccl& loaded = load_nccl();
  return loaded;
}

void check(int error, const char* call) {
  if (error != 0) {
    fail(call, " failed: ", nccl().error_string(error),
         ". Each rank needs a GPU of its own; NCCL_DEBUG=WARN tells more");
  }
}

}  // namespace

std::string Collective::new_token() {
  Nccl::UniqueId id{};
  check(nccl().get_unique_id(&id), "ncclGetUniqueId");
  return {id.bytes, sizeof id.bytes};
}

Collective::Collective(Device device, const std::string& token, int rank,
                       int size)
    : device_(device) {
  Nccl::UniqueId id{};
  token.copy(id.bytes, sizeof id.bytes);
  Nccl::Communicator* communicator = nullptr;
  // NCCL takes the GPU whose context is current.
  const Stream::Lock lock = gpu(device).stream.lock();
  check(nccl().init_rank(&communicator, size, id, rank), "ncclCommInitRank");
  communicator_ = communicator;
}

void Collective::sum(void* values, int64_t count, DType dtype) const {
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64) {
    fail("ncclAllReduce: needs float32 or float64, not ", dtype);
  }
  Stream& stream = gpu(device_).stream;
  const Stream::Lock lock = stream.lock();
  stream.flush();
  check(nccl().all_reduce(
            values, values, count,
            dtype == DType::kFloat32 ? Nccl::kFloat32 : Nccl::kFloat64,
            Nccl::kSum, static_cast<Nccl::Communicator*>(communicator_),
            stream.handle()),
        "ncclAllReduce");
}

}  // namespace tandem::internal::cuda
