// The thread that does all of a rank's communication, one job after another. So
// data travels while the program computes, and the program's own thread can
// give up on a library call that never returns.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <string>

#include "nn/distributed/transport.h"

namespace tandem::internal {

// Once a job has failed, the ranks are out of step for good, and every later
// job fails too.
//
// It is never destroyed, since MPI may still hold a failed job's memory.
class Courier {
 public:
  struct Ticket {
    const char* call;
    std::shared_future<void> done;
  };

  explicit Courier(double limit);
  ~Courier() = delete;

  Ticket submit(const char* call, std::function<void()> job);
  void wait(const Ticket& ticket);  // Throws what the job threw.

  std::string failure();  // The message of the first, or "".
  void stop();            // Ends the transport and the thread.

  Transport transport;

 private:
  struct Job {
    const char* call;
    std::function<void()> work;
    std::promise<void> done;
  };

  void run();
  void perform(Job& job);
  void note_failure(const std::string& message);

  std::mutex mutex_;
  std::condition_variable has_job_;
  std::deque<Job> jobs_;
  std::deque<Job> failed_jobs_;
  std::string failure_;
  bool is_stopped_ = false;
};

}  // namespace tandem::internal
