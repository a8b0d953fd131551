// A stand-in for NCCL, between processes that share a folder. It follows the
// user guide's rules for communicators that do not block:
//
//  - A call may return ncclInProgress. Until ncclCommGetAsyncError says
//  otherwise,
//    its work is not on the stream, and no other call may be made.
//  - After an error the work never ends, and only ncclCommAbort is allowed.
#include "cuda/api/nccl.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <optional>
#include <string>

#include "cuda/api/libraries.h"
#include "tensor/fail.h"
#include "tensor/ir/half.h"
#include "tests/cuda/emulator/machine.h"

namespace tandem::internal::cuda {

struct Nccl::Communicator {
  // What a collective does with the bytes that each rank has brought.
  struct Collective {
    const void* from;
    void* to;
    size_t bytes_in, bytes_out;
    std::function<std::string(const std::vector<std::string>&)> combine;
    emulator::Queue* queue = nullptr;
  };

  std::filesystem::path folder;
  int ranks, rank;
  emulator::Context* context;
  int state = kInProgress;
  int64_t round = 0;  // Joining is the first.
  bool has_brought = false;
  std::optional<Collective> operation;
};

namespace emulator {
namespace {

using Collective = Nccl::Communicator::Collective;

constexpr int kRemoteError = 6;
constinit std::atomic<Network> network = Network::kSound;

// Every rank's bytes of this round, or nothing while some are missing.
std::optional<std::vector<std::string>> meet(Nccl::Communicator& self,
                                             const std::string& own) {
  const auto file = [&](int rank) {
    return self.folder / concat(self.round, "-", rank);
  };
  if (!std::exchange(self.has_brought, true)) {
    const auto draft = self.folder / concat("draft-", self.rank);
    std::ofstream(draft, std::ios::binary) << own;
    std::filesystem::rename(draft, file(self.rank));
  }
  std::vector<std::string> all;
  for (int rank = 0; rank < self.ranks; ++rank) {
    std::ifstream in(file(rank), std::ios::binary);
    if (!in) {
      return std::nullopt;
    }
    all.emplace_back(std::istreambuf_iterator<char>(in),
                     std::istreambuf_iterator<char>());
    require(all.back().size() == own.size(), "ranks must pass equal counts");
  }
  ++self.round;
  self.has_brought = false;
  return all;
}

// A GPU would do this by itself. Here it happens while the host polls.
void advance(Nccl::Communicator& self) {
  if (self.round == 0) {
    if (network == Network::kSound && meet(self, "")) {
      self.state = Nccl::kSuccess;
    }
    return;
  }
  Collective& operation = *self.operation;
  if (self.state == Nccl::kInProgress) {
    ++operation.queue->collectives;
    self.state = Nccl::kSuccess;
    return;
  }
  if (network != Network::kSound) {
    return;
  }
  operation.queue->perform_waiting();
  const auto* own = reinterpret_cast<const char*>(
      self.context->resolve(operation.from, operation.bytes_in, 1));
  if (const auto all = meet(self, {own, operation.bytes_in})) {
    std::memcpy(self.context->resolve(operation.to, operation.bytes_out, 1),
                operation.combine(*all).data(), operation.bytes_out);
    ++operation.queue->collectives_done;
    self.operation.reset();
  }
}

int get_unique_id(Nccl::UniqueId* id) {
  std::snprintf(id->bytes, sizeof id->bytes, "nccl-%d", getpid());
  return Nccl::kSuccess;
}

int init_rank(Nccl::Communicator** made, int ranks, Nccl::UniqueId id, int rank,
              Nccl::Config* config) {
  require(config->magic == 0xcafebeef && config->version >= 21400 &&
              config->blocking == 0,
          "a communicator that blocks cannot be given up on");
  const auto folder =
      std::filesystem::path(std::getenv("TEST_TMPDIR")) / id.bytes;
  std::filesystem::create_directories(folder);
  *made = new Nccl::Communicator{folder, ranks, rank, &current_context()};
  return Nccl::kInProgress;
}

int launch(Nccl::Communicator* self, CUstream stream, Collective operation) {
  const auto lock = lock_machine();
  require(self->state == Nccl::kSuccess && !self->operation,
          "a communicator must be ready for a collective");
  operation.queue = &Queue::of(stream);
  require(operation.queue->context == self->context,
          "a collective's stream must be of the communicator's GPU");
  self->operation = std::move(operation);
  return self->state = Nccl::kInProgress;
}

// `reduction` is an ncclRedOp_t. `Wide` is the type to compute in.
template <class Element, class Wide = Element>
std::string reduce(const std::vector<std::string>& all, int reduction) {
  std::string result = all[0];
  for (size_t at = 0; at < result.size(); at += sizeof(Element)) {
    const auto load = [&](const std::string& bytes) {
      Element element;
      std::memcpy(&element, &bytes[at], sizeof element);
      return static_cast<Wide>(element);
    };
    Wide total = load(all[0]);
    for (size_t rank = 1; rank < all.size(); ++rank) {
      const Wide term = load(all[rank]);
      total = reduction == 1   ? total * term
              : reduction == 2 ? std::max(total, term)
              : reduction == 3 ? std::min(total, term)
                               : total + term;
    }
    const auto element = static_cast<Element>(
        reduction == 4 ? total / static_cast<Wide>(all.size()) : total);
    std::memcpy(&result[at], &element, sizeof element);
  }
  return result;
}

int all_reduce(const void* from, void* to, size_t count, Nccl::Type type,
               int reduction, Nccl::Communicator* self, CUstream stream) {
  using Reduce = std::string (*)(const std::vector<std::string>&, int);
  // By ncclDataType_t.
  constexpr std::pair<size_t, Reduce> kTypes[] = {
      {1, reduce<int8_t>},         {1, reduce<uint8_t>}, {4, reduce<int32_t>},
      {4, reduce<uint32_t>},       {8, reduce<int64_t>}, {8, reduce<uint64_t>},
      {2, reduce<Float16, float>}, {4, reduce<float>},   {8, reduce<double>},
      {2, reduce<BFloat16, float>}};
  const auto [width, function] = kTypes[type];
  return launch(self, stream,
                {from, to, count * width, count * width,
                 [=](const auto& all) { return function(all, reduction); }});
}

int all_gather(const void* from, void* to, size_t count, Nccl::Type type,
               Nccl::Communicator* self, CUstream stream) {
  require(type == Nccl::kUInt8, "the stand-in gathers only bytes");
  require(address_of(from) == address_of(to) + self->rank * count,
          "in place, a rank sends from its own part of the result");
  return launch(self, stream,
                {from, to, count, count * self->ranks, [](const auto& all) {
                   std::string joined;
                   for (const std::string& part : all) {
                     joined += part;
                   }
                   return joined;
                 }});
}

int broadcast(const void* from, void* to, size_t count, Nccl::Type type,
              int root, Nccl::Communicator* self, CUstream stream) {
  require(type == Nccl::kUInt8, "the stand-in broadcasts only bytes");
  return launch(self, stream, {from, to, count, count, [=](const auto& all) {
                                 return all.at(root);
                               }});
}

int get_async_error(Nccl::Communicator* self, int* state) {
  const auto lock = lock_machine();
  require(self->state != kRemoteError,
          "a communicator that has failed must be aborted");
  if (self->round == 0 || self->operation) {
    advance(*self);
    self->state = network == Network::kBroken ? kRemoteError : self->state;
  }
  *state = self->state;
  return Nccl::kSuccess;
}

int abort_communicator(Nccl::Communicator* self) {
  if (self->round == 0 || self->operation) {
    std::fprintf(stderr, "NCCL's stand-in: rank %d has aborted its work\n",
                 self->rank);
  }
  delete self;
  return Nccl::kSuccess;
}

const char* error_string(int error) {
  return error == kRemoteError
             ? "remote process exited or there was a network error"
             : "unknown result code";
}

constexpr Nccl kNccl{get_unique_id,      init_rank,   all_reduce,
                     all_gather,         broadcast,   get_async_error,
                     abort_communicator, error_string};

[[maybe_unused]] const bool kNcclInstalled = (substitute_nccl(&kNccl), true);

}  // namespace

void set_network(Network now) { network = now; }

}  // namespace emulator
}  // namespace tandem::internal::cuda
