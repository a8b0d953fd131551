// Makes the last call of a random program fail, and demands that no tensor from
// before that call is lost, and that the optimizers can be saved and go on.
#include <algorithm>
#include <cmath>
#include <functional>
#include <new>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tandem.h"
#include "tensor/core/apply.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/recorder.h"
#include "tests/random_programs/machine.h"
#include "tests/random_programs/program.h"
#include "tests/scenarios/wrapper.h"

namespace {

struct Allocations {
  int64_t count = 0;
  int64_t refused = INT64_MAX;  // The number of the first that fails.
};

thread_local Allocations tensor_memory, heap_memory;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the
// linker's names. _Znwm is operator new.
extern "C" {
void* __real_aligned_alloc(size_t alignment, size_t bytes);
void* __real__Znwm(size_t bytes);

// All later ones fail too, since the allocator tries again.
void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return tensor_memory.count++ < tensor_memory.refused
             ? __real_aligned_alloc(alignment, bytes)
             : nullptr;
}

void* __wrap__Znwm(size_t bytes) {
  if (heap_memory.count++ == heap_memory.refused) {
    throw std::bad_alloc();
  }
  return __real__Znwm(bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace tandem::test {
namespace {

using Body = std::function<void()>;
using Wrap = std::function<void(const Body&)>;
using Values = std::vector<double>;

void eagerly(const Body& body) { body(); }
// With no cached plan, so that the compiler's own allocations fail too.
void compiling(const Body& body) { compile(body)(); }

// Once a program has run, its backward passes and updates are spliced in.
void remembering(const Body& body) {
  static auto compiled =
      compile([](const Body& given) { given(); }, {.patience = INT64_MAX});
  compiled(body);
}

bool same(const Values& a, const Values& b) {
  return std::ranges::equal(a, b, [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

bool is_injected(const Error& error) {
  const std::string text = error.what();
  return text.starts_with("out of memory") || text.starts_with("one_hot");
}

// A program that has run but for its last call, whose statements are those of
// its later half.
class Trial {
 public:
  Trial(const Program& program, const Wrap& wrap)
      : machine_(program), wrap_(wrap) {
    for (size_t i = 0; i < program.segments.size(); ++i) {
      const Segment& segment = program.segments[i];
      if (i < program.segments.size() / 2) {
        (segment.compiled ? wrap
                          : eagerly)([&] { execute(segment.statements); });
      } else {
        last_.insert(last_.end(), segment.statements.begin(),
                     segment.statements.end());
      }
    }
    watched_ = machine_.tensors();
  }

  size_t length() const { return last_.size(); }

  // Does `between` after that many statements. Returns whether an injected
  // failure ended the call.
  bool call(size_t before = 0, const Body& between = [] {}) {
    try {
      wrap_([&] {
        execute(std::span(last_).first(before));
        between();
        execute(std::span(last_).subspan(before));
      });
      return false;
    } catch (const Error& error) {
      EXPECT_TRUE(is_injected(error)) << error.what();
      return true;
    } catch (const std::bad_alloc&) {  // The machine's own lists can raise it.
      return true;
    }
  }

  // Of the tensors from before the call.
  std::vector<Values> values() const {
    std::vector<Values> all;
    for (const Tensor& tensor : watched_) {
      all.push_back(tensor.to_vector<double>());
    }
    return all;
  }

  // Saves and loads each optimizer, makes a step, and returns what then is.
  std::vector<Values> go_on() {
    std::vector<Values> all;
    for (optim::Optimizer* optimizer : machine_.optimizers()) {
      optimizer->load_state_dict(optimizer->state_dict());
      optimizer->set_lr(0.5);
      for (const Tensor& parameter : optimizer->parameters()) {
        parameter.set_grad(ones_like(parameter));
      }
      optimizer->step();
      for (const Tensor& parameter : optimizer->parameters()) {
        all.push_back(parameter.to_vector<double>());
      }
      for (const auto& [name, tensor] : optimizer->state_dict()) {
        all.push_back(tensor.to_vector<double>());
      }
    }
    return all;
  }

 private:
  void execute(std::span<const uint64_t> statements) {
    for (uint64_t statement : statements) {
      try {
        machine_.execute(statement);
      } catch (const Error& error) {
        if (is_injected(error)) {
          throw;
        }
      }
    }
  }

  Machine machine_;
  Wrap wrap_;
  std::vector<uint64_t> last_;
  Tensors watched_;
};

// Runs the last call eagerly, and notes the values after each primitive.
class Witness final : public internal::Recorder {
 public:
  explicit Witness(const Program& program) : trial_(program, eagerly) {
    history_.push_back(trial_.values());
    const internal::RecorderScope scope(this);
    trial_.call();
  }

  bool saw(size_t tensor, const Values& values) const {
    return std::ranges::any_of(history_, [&](const std::vector<Values>& all) {
      return same(all[tensor], values);
    });
  }

 private:
  void record(const internal::OpCall& call) override {
    const internal::RecorderScope eager(nullptr);
    const bool in_place = call.output().storage()->buffer != nullptr;
    apply(call);
    if (in_place) {
      history_.push_back(trial_.values());
    }
  }
  void interrupt(const char* /*reason*/) override {}

  Trial trial_;
  std::vector<std::vector<Values>> history_;
};

class Failures : public testing::Test {
 protected:
  Failures() {
    allocator().set_caching(false);
    cpu::set_settings({.allow_reordered_sums = false});
  }
  ~Failures() override { allocator().set_caching(true); }

  static internal::Allocator& allocator() {
    return internal::backend(Device::cpu()).allocator();
  }

  static void refuse_some_of(Allocations& allocations);
};

TEST_F(Failures, ABadIndexLeavesExactlyWhatItDoesEagerly) {
  const auto [first, count] = Seeds(600);
  uint64_t changed = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const auto outcome = [&](const Wrap& wrap) {
      Trial trial(make_program(seed), wrap);
      const std::vector<Values> before = trial.values();
      EXPECT_TRUE(trial.call(seed % (trial.length() + 1), [&] {
        nn::one_hot(seed % 4 == 0 ? arange(3) : late(arange(3)), 2);
      }));
      std::vector<Values> all = trial.values();
      changed += std::ranges::equal(all, before, same) ? 0 : 1;
      std::ranges::move(trial.go_on(), std::back_inserter(all));
      return all;
    };
    const std::vector<Values> eager = outcome(eagerly);
    for (int round = 0; round < 2; ++round) {
      ASSERT_TRUE(std::ranges::equal(eager, outcome(remembering), same))
          << "FIRST_SEED=" << seed;
    }
  }
  EXPECT_GT(changed, count / 3);
}

void Failures::refuse_some_of(Allocations& allocations) {
  const auto [first, count] = Seeds(300);
  uint64_t failures = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("FIRST_SEED=" + std::to_string(seed));
    const Program program = make_program(seed);
    const Witness witness(program);
    std::mt19937_64 random(seed);
    for (const Wrap& wrap :
         {Wrap(eagerly), Wrap(compiling), Wrap(remembering)}) {
      Trial(program, wrap).call();
      Trial rehearsal(program, wrap);
      allocations = {};
      rehearsal.call();
      const int64_t needed = allocations.count;
      for (int i = 0; i < std::min<int64_t>(needed, 3); ++i) {
        Trial trial(program, wrap);
        allocations = {.refused = static_cast<int64_t>(random() % needed)};
        failures += trial.call() ? 1 : 0;
        allocations = {};
        const std::vector<Values> values = trial.values();
        for (size_t tensor = 0; tensor < values.size(); ++tensor) {
          ASSERT_TRUE(witness.saw(tensor, values[tensor])) << tensor;
        }
        trial.go_on();
      }
    }
  }
  EXPECT_GT(failures, 6 * count);
}

TEST_F(Failures, NoMemoryForATensorLeavesValuesThatEagerModeGave) {
  refuse_some_of(tensor_memory);
}

TEST_F(Failures, NoMemoryOnTheHeapLeavesValuesThatEagerModeGave) {
  refuse_some_of(heap_memory);
}

}  // namespace
}  // namespace tandem::test
