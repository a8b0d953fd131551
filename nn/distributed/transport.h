// Moves bytes between ranks over MPI, and never waits longer than a time limit.
// It uses only messages between two ranks that do not block. MPI's own
// collectives spin, and cannot say which rank they are waiting for.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "nn/distributed/rendezvous.h"

namespace tandem::internal {

// It belongs to one thread, but for count_waiter() and `polls`.
class Transport {
 public:
  struct Message {
    int peer;
    std::span<std::byte> bytes;
  };
  using Messages = std::vector<Message>;

  explicit Transport(double limit) : limit(limit) {}

  void start();  // Connects to every other rank.
  void stop();   // Every rank must be about to.

  // Sends and receives them all. `call` is for errors. If it `outwaits_work`,
  // the limit holds only for ranks that are no longer running.
  void exchange(const char* call, const Messages& sends,
                const Messages& receives, bool outwaits_work = false);

  // Polls work that some other library does with all the ranks.
  void wait_until(const char* call, const std::function<bool()>& is_done);

  // Tells any rank that has asked that this one is running. A rank that has
  // nothing to exchange must call it several times a second.
  void answer_roll_calls();

  // Any thread may say that it has begun or ceased to wait for this one. While
  // none waits, this one leaves the core to them.
  void count_waiter(int change);

  const double limit;  // In seconds.
  Place place;
  std::atomic<int64_t> polls = 0;  // It grows unless a library is stuck.

 private:
  enum class Poll { kDone, kAdvanced, kStalled };

  // Returns the ranks that have not done their part after `seconds`.
  std::vector<int> try_exchange(const char* call, const Messages& sends,
                                const Messages& receives, double seconds,
                                bool outwaits_work);
  bool poll_for(double seconds, const std::function<Poll()>& poll);
  std::vector<int> call_the_roll();  // Returns those that stay silent.
  [[noreturn]] void fail_to_hear(const char* call,
                                 const std::vector<int>& awaited);

  bool owns_mpi_ = false;
  std::mutex mutex_;
  std::condition_variable has_waiter_;
  int waiters_ = 0;
};

}  // namespace tandem::internal
