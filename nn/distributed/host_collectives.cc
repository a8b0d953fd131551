#include "nn/distributed/host_collectives.h"

#include "autograd/ops.h"
#include "autograd/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/distributed/communicator.h"

namespace tandem::internal {
namespace {

using distributed::ReduceOp;

// Rank r's slice of `count` elements of `width` bytes each.
struct Slices {
  int64_t first(int rank) const { return count * rank / ranks; }
  int64_t size(int rank) const { return first(rank + 1) - first(rank); }
  std::span<std::byte> of(int rank) const {
    return bytes.subspan(first(rank) * width, size(rank) * width);
  }

  std::span<std::byte> bytes;
  int64_t count, width;
  int ranks;
};

// The other ranks, from the next one on, so that not all send to one at once.
std::vector<int> peers_of(const Place& place) {
  std::vector<int> peers(place.size - 1);
  for (int step = 1; step < place.size; ++step) {
    peers[step - 1] = (place.rank + step) % place.size;
  }
  return peers;
}

// Every rank sends its own slice to all the others.
void share_slices(Transport& transport, const char* call, const Slices& slices,
                  bool outwaits_work = false) {
  Transport::Messages sends, receives;
  for (const int peer : peers_of(transport.place)) {
    sends.push_back({peer, slices.of(transport.place.rank)});
    receives.push_back({peer, slices.of(peer)});
  }
  transport.exchange(call, sends, receives, outwaits_work);
}

void combine(const Tensor& total, const Tensor& term, ReduceOp op) {
  switch (op) {
    case ReduceOp::kSum:
    case ReduceOp::kAvg:
      total.add_(term);
      return;
    case ReduceOp::kProduct:
      total.mul_(term);
      return;
    case ReduceOp::kMin:
      total.copy_(minimum(total, term));
      return;
    case ReduceOp::kMax:
      total.copy_(maximum(total, term));
      return;
  }
}

}  // namespace

std::span<std::byte> bytes_of(const Tensor& dense) {
  const Array& array = array_of(dense);
  return {static_cast<std::byte*>(array.data()),
          static_cast<size_t>(array.numel() * size_of(array.dtype()))};
}

void all_gather_bytes(Transport& transport, const char* call,
                      std::span<std::byte> rows, bool outwaits_work) {
  share_slices(transport, call,
               {rows, std::ssize(rows), 1, transport.place.size},
               outwaits_work);
}

void broadcast_bytes(Transport& transport, const char* call,
                     std::span<std::byte> bytes, int source) {
  if (transport.place.rank != source) {
    return transport.exchange(call, {}, {{source, bytes}});
  }
  Transport::Messages sends;
  for (const int peer : peers_of(transport.place)) {
    sends.push_back({peer, bytes});
  }
  transport.exchange(call, sends, {});
}

// A reduce-scatter and then an all-gather. However many ranks there are, each
// sends less than twice the tensor.
void all_reduce_on_host(Transport& transport, const char* call,
                        const Tensor& tensor, ReduceOp op) {
  const auto [rank, ranks, local_rank] = transport.place;
  const Slices slices{bytes_of(tensor), tensor.numel(), size_of(tensor.dtype()),
                      ranks};
  // It is kept if this throws, since MPI may yet write to it.
  static thread_local Tensor terms;
  terms = exchange_buffer({ranks - 1, slices.size(rank)}, tensor.dtype(),
                          Device::cpu());
  const Slices rows{bytes_of(terms), terms.numel(), slices.width, ranks - 1};
  Transport::Messages sends, receives;
  for (int row = 0; const int peer : peers_of(transport.place)) {
    sends.push_back({peer, slices.of(peer)});
    receives.push_back({peer, rows.of(row++)});
  }
  transport.exchange(call, sends, receives);

  const Tensor own =
      tensor.flatten().narrow(0, slices.first(rank), slices.size(rank));
  const Tensor total = widened(own);
  for (const Tensor& term : std::exchange(terms, {}).unbind()) {
    combine(total, term, op);
  }
  if (op == ReduceOp::kAvg) {
    total.div_(ranks);
  }
  if (is_half(own)) {
    own.copy_(total);
  }
  share_slices(transport, call,
               {bytes_of(tensor), slices.count, slices.width, ranks});
}

}  // namespace tandem::internal
