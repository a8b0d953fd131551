#include "nn/distributed/courier.h"

#include <chrono>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tensor/fail.h"
#include "tensor/threads.h"

namespace tandem::internal {
namespace {

constexpr std::chrono::milliseconds kIdlePoll{100};
// How long past the limit a library call may block. It also covers a start.
constexpr int kGraceSeconds = 12;

}  // namespace

Courier::Courier(double limit) : transport(limit) {
  std::thread(&Courier::run, this).detach();
}

Courier::Ticket Courier::submit(const char* call, std::function<void()> job) {
  std::promise<void> done;
  Ticket ticket{call, done.get_future()};
  {
    const std::lock_guard lock(mutex_);
    if (!failure_.empty()) {
      fail("distributed: ", call,
           ": an earlier exchange has failed, so the job must end");
    }
    jobs_.push_back({call, std::move(job), std::move(done)});
  }
  has_job_.notify_one();
  return ticket;
}

void Courier::wait(const Ticket& ticket) {
  transport.count_waiter(1);
  const absl::Cleanup leave = [&] { transport.count_waiter(-1); };
  int64_t polls = transport.polls, stuck_seconds = 0;
  while (ticket.done.wait_for(std::chrono::seconds(1)) !=
         std::future_status::ready) {
    const int64_t before = std::exchange(polls, transport.polls);
    stuck_seconds = polls == before ? stuck_seconds + 1 : 0;
    if (static_cast<double>(stuck_seconds) >= transport.limit + kGraceSeconds) {
      const std::string message =
          concat("distributed: ", ticket.call,
                 ": MPI or NCCL has not returned for ", stuck_seconds,
                 " s. A process has stopped, or the network has failed");
      note_failure(message);
      fail(message);
    }
  }
  ticket.done.get();
}

std::string Courier::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Courier::stop() {
  wait(submit("its end", [this] {
    transport.stop();
    is_stopped_ = true;
  }));
}

// The first job starts the transport.
void Courier::run() {
  set_num_threads(1);
  bool is_started = false;
  while (!is_stopped_) {
    std::unique_lock lock(mutex_);
    if (has_job_.wait_for(lock, kIdlePoll, [&] { return !jobs_.empty(); })) {
      Job job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      perform(job);
      is_started = true;
    } else if (is_started && failure_.empty()) {
      lock.unlock();
      transport.answer_roll_calls();
    }
  }
}

void Courier::perform(Job& job) {
  try {
    if (const std::lock_guard lock(mutex_); !failure_.empty()) {
      throw Error(failure_);
    }
    job.work();
    job.work = nullptr;  // Its arrays are the caller's alone from here on.
    job.done.set_value();
  } catch (const std::exception& error) {
    note_failure(error.what());
    failed_jobs_.emplace_back(std::move(job))
        .done.set_exception(std::current_exception());
  }
}

void Courier::note_failure(const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) {
    failure_ = message;
  }
}

}  // namespace tandem::internal
