#include "nn/distributed/transport.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <iterator>
#include <map>
#include <set>
#include <thread>

#include "nn/distributed/open_mpi.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

using Seconds = std::chrono::duration<double>;

// Unlike those that a program's own messages are likely to have.
enum Tag { kData = 29'793, kRollCall, kPresent };

// A long message goes in pieces, whose arrival shows that it is advancing.
constexpr size_t kPieceBytes = 1 << 20;

constexpr double kRollCallSeconds = 2;
// Processes take a while to start, however short the limit is. Once they all
// have, a long wait for the first message means that it has no way to go.
constexpr double kLeastStartSeconds = 10, kMostConnectSeconds = 30;

// A rank spins through the short waits of an ordinary step. Then it sleeps for
// a fraction of the time that it has waited, which bounds the delay.
constexpr Seconds kSpin{2e-3}, kShortestSleep{1e-4}, kLongestSleep{2e-3};
constexpr int kWaitPerSleep = 16;

void check_mpi(int status, const char* call, int peer = -1) {
  if (status != MPI_SUCCESS) {
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    open_mpi().MPI_Error_string(status, text, &length);
    fail("distributed: ", call, ": ",
         peer < 0 ? "MPI" : concat("the connection to rank ", peer),
         " failed: ", text);
  }
}

// An empty message. It is lost, with no error, if the peer has gone.
void send_signal(int peer, Tag tag) {
  const OpenMpi& mpi = open_mpi();
  MPI_Request request{};
  if (mpi.MPI_Isend(nullptr, 0, mpi.byte, peer, tag, mpi.world, &request) ==
      MPI_SUCCESS) {
    mpi.MPI_Request_free(&request);
  }
}

std::set<int> take_signals(Tag tag) {
  const OpenMpi& mpi = open_mpi();
  std::set<int> senders;
  MPI_Status status{};
  int found = 0;
  while (mpi.MPI_Iprobe(MPI_ANY_SOURCE, tag, mpi.world, &found, &status) ==
             MPI_SUCCESS &&
         found != 0) {
    senders.insert(status.MPI_SOURCE);
    mpi.MPI_Recv(nullptr, 0, mpi.byte, status.MPI_SOURCE, tag, mpi.world,
                 MPI_STATUS_IGNORE);
  }
  return senders;
}

}  // namespace

void Transport::start() {
  const OpenMpi& mpi = open_mpi();
  int started = 0, level = 0;
  check_mpi(mpi.MPI_Initialized(&started), "start");
  owns_mpi_ = started == 0;
  place = rendezvous(std::max(limit, kLeastStartSeconds), !owns_mpi_);
  ++polls;
  if (owns_mpi_) {
    check_mpi(
        mpi.MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level),
        "start");
  } else if (mpi.MPI_Query_thread(&level); level != MPI_THREAD_MULTIPLE) {
    fail(
        "distributed: this program has started MPI itself, so it must ask for "
        "MPI_THREAD_MULTIPLE");
  }
  check_mpi(mpi.MPI_Comm_set_errhandler(mpi.world, mpi.errors_return), "start");

  static std::byte sent, received;  // They outlive a failure.
  Messages sends, receives;
  for (int peer = 0; peer < place.size; ++peer) {
    if (peer != place.rank) {
      sends.push_back({peer, {&sent, 1}});
      receives.push_back({peer, {&received, 1}});
    }
  }
  try {
    const double seconds =
        std::clamp(limit, kLeastStartSeconds, kMostConnectSeconds);
    const auto silent = try_exchange("start", sends, receives, seconds, false);
    if (!silent.empty()) {
      fail("distributed: start: rank ", place.rank, " could not reach ",
           name_ranks(silent), " within ", seconds, " s");
    }
  } catch (const Error& error) {
    fail(error.what(),
         ". Name the network that joins the hosts, as in mpirun --mca "
         "btl_tcp_if_include 10.0.0.0/24, and let TCP through it");
  }
}

void Transport::stop() {
  if (owns_mpi_) {
    open_mpi().MPI_Finalize();
  }
}

void Transport::exchange(const char* call, const Messages& sends,
                         const Messages& receives, bool outwaits_work) {
  const auto awaited =
      try_exchange(call, sends, receives, limit, outwaits_work);
  if (!awaited.empty()) {
    fail_to_hear(call, awaited);
  }
}

void Transport::wait_until(const char* call,
                           const std::function<bool()>& is_done) {
  if (!poll_for(limit,
                [&] { return is_done() ? Poll::kDone : Poll::kStalled; })) {
    fail_to_hear(call, {});
  }
}

void Transport::count_waiter(int change) {
  {
    const std::lock_guard lock(mutex_);
    waiters_ += change;
  }
  has_waiter_.notify_one();
}

void Transport::answer_roll_calls() {
  ++polls;
  for (const int peer : take_signals(kRollCall)) {
    send_signal(peer, kPresent);
  }
}

std::vector<int> Transport::try_exchange(const char* call,
                                         const Messages& sends,
                                         const Messages& receives,
                                         double seconds, bool outwaits_work) {
  const OpenMpi& mpi = open_mpi();
  std::map<int, std::deque<MPI_Request>> open;  // By peer.
  const auto post = [&](const Messages& messages, auto begin) {
    for (const auto& [peer, bytes] : messages) {
      for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
        check_mpi(
            begin(&bytes[done], std::min(kPieceBytes, bytes.size() - done),
                  mpi.byte, peer, kData, mpi.world, &open[peer].emplace_back()),
            call, peer);
      }
    }
  };
  post(receives, mpi.MPI_Irecv);
  post(sends, mpi.MPI_Isend);

  const auto poll = [&] {
    bool advanced = false;
    for (auto& [peer, requests] : open) {
      for (int done = 1; done != 0 && !requests.empty();) {
        check_mpi(mpi.MPI_Test(&requests.front(), &done, MPI_STATUS_IGNORE),
                  call, peer);
        if (done != 0) {
          requests.pop_front();
          advanced = true;
        }
      }
    }
    std::erase_if(open, [](const auto& each) { return each.second.empty(); });
    return open.empty() ? Poll::kDone
           : advanced   ? Poll::kAdvanced
                        : Poll::kStalled;
  };
  const auto all_run = [&] {
    return std::ranges::none_of(call_the_roll(),
                                [&](int peer) { return open.contains(peer); });
  };
  while (!poll_for(seconds, poll) && outwaits_work && all_run()) {
  }
  poll();  // A rank may have finished during a roll call.
  std::vector<int> awaited;
  awaited.reserve(open.size());
  for (const auto& [peer, requests] : open) {
    awaited.push_back(peer);
  }
  return awaited;
}

bool Transport::poll_for(double seconds, const std::function<Poll()>& poll) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point begun = Clock::now();
  Clock::time_point advanced = begun;
  for (Poll state = poll(); state != Poll::kDone; state = poll()) {
    answer_roll_calls();
    const Clock::time_point now = Clock::now();
    if (now - begun > Seconds(seconds)) {
      return false;
    }
    advanced = state == Poll::kAdvanced ? now : advanced;
    const Seconds waited = now - advanced;
    std::unique_lock lock(mutex_);
    const bool is_awaited = waiters_ > 0;
    if (is_awaited && waited < kSpin) {
      lock.unlock();
      std::this_thread::yield();
    } else if (has_waiter_.wait_for(
                   lock,
                   std::clamp(waited / kWaitPerSleep, kShortestSleep,
                              kLongestSleep),
                   [&] { return !is_awaited && waiters_ > 0; })) {
      advanced = Clock::now();
    }
  }
  return true;
}

std::vector<int> Transport::call_the_roll() {
  take_signals(kPresent);  // Late answers to an earlier call.
  std::vector<int> silent;
  for (int peer = 0; peer < place.size; ++peer) {
    if (peer != place.rank) {
      send_signal(peer, kRollCall);
      silent.push_back(peer);
    }
  }
  poll_for(kRollCallSeconds, [&] {
    for (const int peer : take_signals(kPresent)) {
      std::erase(silent, peer);
    }
    return silent.empty() ? Poll::kDone : Poll::kStalled;
  });
  return silent;
}

// A rank that is awaited may itself be waiting for one that has stopped.
void Transport::fail_to_hear(const char* call,
                             const std::vector<int>& awaited) {
  const std::vector<int> silent = call_the_roll();
  const std::vector<int>& blamed = silent.empty() ? awaited : silent;
  fail("distributed: ", call, ": ",
       blamed.empty() ? "NCCL" : name_ranks(blamed), " did not answer rank ",
       place.rank, " within ", limit, " s. ",
       !silent.empty() ? "A process has stopped, or the network has failed"
       : blamed.empty()
           ? "Every rank is running; NCCL_DEBUG=WARN tells more"
           : "Every rank is running; if one needs longer to come to this call, "
             "raise TANDEM_DISTRIBUTED_TIMEOUT");
}

}  // namespace tandem::internal
