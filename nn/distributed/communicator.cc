#include "nn/distributed/communicator.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "autograd/tape/tensor_impl.h"
#include "cuda/collective.h"
#include "nn/distributed/host_collectives.h"
#include "tensor/fail.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal {
namespace {

using distributed::ReduceOp;

constexpr const char* kEnd = "its end";

// A Call, as it travels.
struct Header {
  std::array<char, 56> name{};
  uint64_t details = 0;
};

// Besides giving the values, the break keeps exchanges in program order, and
// keeps a rank whose step has failed out of them.
void break_graph(const char* call) {
  if (Recorder* recorder = current_recorder()) {
    recorder->interrupt(call);
  }
}

// Moves the tensor's memory to a new storage, which no op has made. `recompute`
// then keeps what the exchange writes there, and does not replay the ops
// before.
const Array& forget_origin(const Tensor& tensor) {
  Array& array = impl(tensor).array;
  array.storage()->check_access(/*reads=*/true);
  Array moved =
      Array::blank(array.interned_layout(), array.dtype(), array.device());
  moved.storage()->buffer = array.storage()->buffer;
  return array = std::move(moved);
}

cuda::Reduction for_nccl(ReduceOp op) {
  switch (op) {
    case ReduceOp::kSum:
      return cuda::Reduction::kSum;
    case ReduceOp::kAvg:
      return cuda::Reduction::kAvg;
    case ReduceOp::kProduct:
      return cuda::Reduction::kProduct;
    case ReduceOp::kMin:
      return cuda::Reduction::kMin;
    case ReduceOp::kMax:
      return cuda::Reduction::kMax;
  }
  fail("all_reduce: ", static_cast<int>(op), " is not a ReduceOp");
}

}  // namespace

struct Communicator::Links {
  Courier::Ticket submit(Call call, std::function<void(Transport&)> exchange) {
    const char* name = call.name;
    if (getpid() != process) {
      fail("distributed: ", name, ": this process is a fork of a rank");
    }
    return courier->submit(
        name, [this, call = std::move(call), exchange = std::move(exchange)] {
          try {
            agree(call);
            exchange(courier->transport);
            ++exchanges;
          } catch (...) {
            by_gpu.clear();  // That aborts NCCL's work.
            throw;
          }
        });
  }

  // Throws on every rank unless all make the same call.
  void agree(const Call& call) {
    Transport& transport = courier->transport;
    const int rank = transport.place.rank;
    headers.assign(transport.place.size, {});
    Header& own = headers[rank];
    std::string_view(call.name).copy(own.name.data(), own.name.size() - 1);
    own.details = std::hash<std::string>()(call.details);
    // Rank 0 often has more to do after the last step, such as evaluating.
    all_gather_bytes(transport, call.name,
                     std::as_writable_bytes(std::span(headers)),
                     /*outwaits_work=*/call.name == std::string_view(kEnd));
    for (int other = 0; other < std::ssize(headers); ++other) {
      if (headers[other].name != own.name) {
        fail("distributed: rank ", rank, " is at ", call.name, ", but rank ",
             other, " is at ", headers[other].name.data());
      }
      if (headers[other].details != own.details) {
        fail("distributed: ", call.name, ": rank ", other,
             " has other tensors than rank ", rank, ", which has ",
             call.details.substr(0, 300));
      }
    }
  }

  // NCCL's work never ends by itself after a failure, so it is polled.
  void run_on_gpu(const char* call, const cuda::Marker& ready,
                  const std::function<void(cuda::Collective&)>& enqueue) {
    Transport& transport = courier->transport;
    std::unique_ptr<cuda::Collective>& nccl = by_gpu[ready.device().index()];
    if (nccl == nullptr) {
      token = cuda::Collective::new_token(transport.place.rank);
      broadcast_bytes(transport, call, std::as_writable_bytes(std::span(token)),
                      0);
      nccl = std::make_unique<cuda::Collective>(
          ready.device(), token, transport.place.rank, transport.place.size);
      transport.wait_until(call, [&] { return nccl->is_idle(call); });
    }
    nccl->follow(ready);
    enqueue(*nccl);
    transport.wait_until(call, [&] { return nccl->is_idle(call); });
  }

  // Ends this rank's part, once all the others have come to their end too.
  void end() {
    if (std::exchange(has_ended, true)) {
      return;
    }
    try {
      courier->wait(submit({kEnd}, [this](Transport&) { by_gpu.clear(); }));
      courier->stop();
    } catch (const std::exception&) {
      return;  // at_exit() reports it.
    }
  }

  // A rank that leaves without end() makes mpirun kill the others.
  void at_exit(int status) {
    if (getpid() != process) {  // A fork is no rank.
      return;
    }
    if (status == 0 && !is_abandoned) {
      end();
    }
    std::string failure = courier->failure();
    if (!failure.empty()) {  // tools/package/mpirun.sh looks for this line.
      std::fprintf(stderr,
                   "tandem: rank %d ends the job after a failed exchange\n",
                   courier->transport.place.rank);
    } else if (is_abandoned) {
      failure =
          "distributed: an exception has ended this rank's part in the job";
    }
    if (status == 0 && !failure.empty()) {  // The program has let it pass.
      std::fprintf(stderr, "%s\n", failure.c_str());
      std::exit(1);  // glibc goes on with the other exit handlers.
    }
  }

  Courier* const courier;
  const pid_t process = getpid();
  bool has_ended = false, is_abandoned = false;
  int64_t exchanges = 0;
  std::vector<Header> headers;
  std::string token;
  std::map<int, std::unique_ptr<cuda::Collective>> by_gpu;
};

Communicator::Communicator(double limit)
    : exceptions_at_start_(std::uncaught_exceptions()) {
  static std::atomic<bool> made = false;
  if (made.exchange(true)) {
    fail("distributed::World: a process can make only one");
  }
  if (!was_launched()) {
    return;
  }
  links_ = new Links{new Courier(limit)};
  on_exit([](int status,
             void* links) { static_cast<Links*>(links)->at_exit(status); },
          links_);
  Courier& courier = *links_->courier;
  courier.wait(courier.submit("start", [&] { courier.transport.start(); }));
  place = courier.transport.place;
}

Communicator::~Communicator() {
  if (links_ == nullptr || getpid() != links_->process) {
    return;
  }
  links_->is_abandoned = std::uncaught_exceptions() > exceptions_at_start_;
  if (!links_->is_abandoned) {
    links_->end();
  }
}

template <class OnCpu, class OnGpu>
Communicator::Ticket Communicator::start(Call call, const Tensor& tensor,
                                         OnCpu on_cpu, OnGpu on_gpu) {
  if (place.size == 1) {
    return std::nullopt;
  }
  break_graph(call.name);
  const Array& array = forget_origin(tensor);
  call.details += concat(array.dtype(), ' ', array.shape(),
                         array.device().is_cpu() ? "" : " on a GPU");
  void* data = array.data();
  std::shared_ptr<cuda::Marker> ready;
  if (array.device().is_cuda() && array.numel() > 0) {
    ready = std::make_shared<cuda::Marker>(array.device());
  }
  const char* name = call.name;
  return links_->submit(
      std::move(call), [=, links = links_](Transport& transport) {
        if (ready != nullptr) {
          links->run_on_gpu(name, *ready, [&](cuda::Collective& nccl) {
            on_gpu(nccl, data);
          });
        } else if (tensor.numel() > 0) {
          on_cpu(transport, tensor);
        }
      });
}

Communicator::Ticket Communicator::all_reduce(Call call, const Tensor& tensor,
                                              ReduceOp op) {
  const char* name = call.name;
  const DType dtype = tensor.dtype();
  if (op == ReduceOp::kAvg && !is_floating(dtype)) {
    fail(name, ": an average needs a floating-point type, not ", dtype);
  }
  if (dtype == DType::kInt16 && tensor.device().is_cuda()) {
    fail(name, ": NCCL cannot reduce ", dtype);
  }
  const cuda::Reduction reduction = for_nccl(op);
  call.details += concat("ReduceOp ", static_cast<int>(op), " of ");
  return start(
      std::move(call), tensor,
      [=](Transport& transport, const Tensor& values) {
        all_reduce_on_host(transport, name, values, op);
      },
      [=, count = tensor.numel()](cuda::Collective& nccl, void* data) {
        nccl.all_reduce(name, data, count, dtype, reduction);
      });
}

Communicator::Ticket Communicator::all_gather(Call call, const Tensor& rows) {
  const char* name = call.name;
  const int64_t row_bytes = rows.numel() * size_of(rows.dtype()) / place.size;
  return start(
      std::move(call), rows,
      [=](Transport& transport, const Tensor& values) {
        all_gather_bytes(transport, name, bytes_of(values));
      },
      [=](cuda::Collective& nccl, void* data) {
        nccl.all_gather(name, data, row_bytes);
      });
}

Communicator::Ticket Communicator::broadcast(Call call, const Tensor& tensor,
                                             int source) {
  const char* name = call.name;
  if (source < 0 || source >= place.size) {
    fail(name, ": rank ", source, " is out of range for ", place.size,
         " ranks");
  }
  const int64_t bytes = tensor.numel() * size_of(tensor.dtype());
  call.details += concat("rank ", source, "'s ");
  return start(
      std::move(call), tensor,
      [=](Transport& transport, const Tensor& values) {
        broadcast_bytes(transport, name, bytes_of(values), source);
      },
      [=](cuda::Collective& nccl, void* data) {
        nccl.broadcast(name, data, bytes, source);
      });
}

void Communicator::all_reduce_flags(Call call, std::span<uint8_t> flags) {
  if (place.size == 1) {
    return;
  }
  break_graph(call.name);
  const char* name = call.name;
  call.details += concat(flags.size(), " flags");
  const auto rows = std::make_shared<std::vector<uint8_t>>();
  for (int rank = 0; rank < place.size; ++rank) {
    rows->insert(rows->end(), flags.begin(), flags.end());
  }
  wait(links_->submit(std::move(call), [=](Transport& transport) {
    all_gather_bytes(transport, name, std::as_writable_bytes(std::span(*rows)));
  }));
  for (size_t i = 0; i < rows->size(); ++i) {
    flags[i % flags.size()] |= (*rows)[i];
  }
}

bool Communicator::has_failed() const {
  return links_ != nullptr && !links_->courier->failure().empty();
}

int64_t Communicator::drain() {
  if (links_ == nullptr) {
    return 0;
  }
  wait(links_->courier->submit("drain", [] {}));
  return links_->exchanges;
}

void Communicator::wait(const Ticket& ticket) {
  if (ticket) {
    links_->courier->wait(*ticket);
  }
}

Tensor exchange_buffer(const Shape& shape, DType dtype, Device device) {
  if (!device.is_cpu() && !device.is_cuda()) {
    fail("distributed: cannot exchange a tensor on ", device);
  }
  return wrap(Array::blank(row_major(shape), dtype, device));
}

Tensor copy_to_send(const char* call, const Tensor& tensor) {
  const Array& array = array_of(tensor, call);
  return exchange_buffer(array.shape(), array.dtype(), array.device())
      .copy_(tensor);
}

}  // namespace tandem::internal
