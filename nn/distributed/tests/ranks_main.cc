// Runs the tests on this rank or, given an argument, goes wrong in that way.

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>

#include "nn/distributed/tests/ranks.h"

namespace tandem::distributed {
namespace {

void sleep_seconds(int seconds) {
  std::this_thread::sleep_for(std::chrono::seconds(seconds));
}

// The last rank is the odd one. All but "outstay" and "exit" must fail the job.
void misbehave(const std::string& how) {
  const bool is_odd = world->rank() == world->size() - 1;
  if (how == "exit") {
    std::exit(0);
  }
  if (how == "outstay" || how == "dawdle" || how == "swallow") {
    sleep_seconds(!is_odd ? 0 : how == "outstay" ? 2 : 100);
  }
  if (is_odd && how == "stop") {
    std::raise(SIGSTOP);
  }
  if (is_odd && (how == "throw" || how == "throw_quietly")) {
    throw Error("the last rank gave up");
  }
  if (how == "outstay" || (is_odd && how == "leave")) {
    return;
  }
  try {
    world->all_reduce(ones({how == "differ" && is_odd ? 2 : 1}));
  } catch (const Error&) {
    if (how != "swallow") {
      throw;
    }
  }
}

}  // namespace
}  // namespace tandem::distributed

int main(int argc, char** argv) {
  const std::string how = argc > 1 ? argv[1] : "";
  try {
    const tandem::distributed::World world(
        {.bucket_bytes = 256,
         .gradient_dtype = std::getenv("SEND_BFLOAT16") != nullptr
                               ? std::optional(tandem::DType::kBFloat16)
                               : std::nullopt});
    tandem::distributed::world = &world;
    if (!how.empty()) {
      tandem::distributed::misbehave(how);
      return 0;
    }
    if (world.rank() > 0) {
      GTEST_FLAG_SET(output, "");
      GTEST_FLAG_SET(brief, true);
    }
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
  } catch (const tandem::Error& error) {
    std::cerr << error.what() << '\n';
    return how == "throw_quietly" ? 0 : 1;
  }
}
