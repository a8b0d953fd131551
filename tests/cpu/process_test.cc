// Ops are right wherever a process runs them: under any OpenMP setting, in its
// own parallel regions, after fork, and while threads and the process end.
#include <omp.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <optional>
#include <thread>

#include "tests/contract/both_modes.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

struct Layer {
  Shape input, weight;  // Of a matmul, if they are matrices.
  nn::ConvOptions options;
};

// Most go to oneDNN. `more` gives shapes that no cache has seen.
std::vector<Layer> layers(int64_t more = 0) {
  return {
      {{4, 16, 16 + more, 16}, {16, 16, 3, 3}, {.padding = 1}},
      {{2, 32, 14 + more, 14}, {16, 32, 3, 3}, {.stride = 2, .padding = 1}},
      {{4, 32, 16 + more, 16}, {16, 32, 1, 1}},
      {{2, 24, 10 + more, 10}, {8, 24, 3, 3}, {.padding = 2, .dilation = 2}},
      {{4, 32, 14 + more, 14}, {32, 1, 3, 3}, {.padding = 1, .groups = 32}},
      {{3, 32, 12 + more, 12}, {32, 16, 3, 3}, {.padding = 1, .groups = 2}},
      {{130 + more, 130}, {130, 130}},
      {{256 + more, 200}, {200, 10}}};
}

// The result, and both gradients.
Tensors differentiate(const Layer& layer, T input, T weight) {
  const Tensor x = input.detach().requires_grad_();
  const Tensor w = weight.detach().requires_grad_();
  const Tensor y = layer.input.size() == 2
                       ? matmul(x, w)
                       : nn::conv2d(x, w, {}, layer.options);
  y.square().sum().backward();
  return {y.detach(), x.grad(), w.grad()};
}

// Layers with their results in float64, which never goes to oneDNN.
class Trial {
 public:
  explicit Trial(Wrapper& wrap, const std::vector<Layer>& all = layers())
      : differentiate_(wrap(differentiate)) {
    for (const Layer& layer : all) {
      const Tensor x = randn(layer.input);
      const Tensor w = randn(layer.weight);
      cases_.push_back(
          {layer, x, w,
           differentiate(layer, x.to(DType::kFloat64), w.to(DType::kFloat64))});
    }
  }

  bool passes() const {
    for (const auto& [layer, x, w, expected] : cases_) {
      const Tensors actual = differentiate_(layer, x, w);
      for (size_t i = 0; i < actual.size(); ++i) {
        const Tensor off = (actual[i] - expected[i]).norm();
        if (!((off / expected[i].norm()).item<double>() < 2e-5)) {
          return false;
        }
      }
    }
    return true;
  }

 private:
  struct Case {
    Layer layer;
    Tensor x, w;
    Tensors expected;
  };

  std::function<Tensors(const Layer&, T, T)> differentiate_;
  std::vector<Case> cases_;
};

// Ends the process with status 1 unless ops work in its destructor, on shapes
// that are cached and on new ones.
struct LastUser {
  ~LastUser() {
    Wrapper wrap(mode);
    if (!trial->passes() || !Trial(wrap, layers(1)).passes()) {
      _exit(1);
    }
    std::fputs("ops worked\n", stderr);
  }

  void use(Mode new_mode) {
    Wrapper wrap(mode = new_mode);
    trial.emplace(wrap).passes();
  }

  Mode mode;
  std::optional<Trial> trial;
};

// Sets OpenMP's variables, and no others of them, for the processes that death
// tests start.
class Environment {
 public:
  explicit Environment(const std::map<std::string, std::string>& variables)
      : variables_(variables) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    unsetenv("OMP_WAIT_POLICY");
    for (const auto& [name, value] : variables_) {
      setenv(name.c_str(), value.c_str(), 1);
    }
  }
  ~Environment() {
    for (const auto& variable : variables_) {
      unsetenv(variable.first.c_str());
    }
  }

 private:
  std::map<std::string, std::string> variables_;
};

TANDEM_IN_BOTH_MODES(Ops);

TEST_P(Ops, AreRightForAStrided1x1ConvolutionWithFewChannels) {
  for (int64_t channels = 4; channels <= 17; ++channels) {
    const Trial trial(
        wrap, {{{4, channels, 64, 64}, {16, channels, 1, 1}, {.stride = 2}}});
    EXPECT_TRUE(trial.passes()) << channels;
  }
}

TEST_P(Ops, AreRightOnEveryTeam) {
  const Trial trial(wrap);
  std::vector<Team> teams{{3}, {1}, {4}, {2}};
  for (Shortage shortage : kShortages) {
    teams.push_back({3, shortage});
  }
  for (const Team& team : teams) {
    run_with(team, [&] {
      const int dynamic = omp_get_dynamic();
      EXPECT_TRUE(trial.passes()) << team;
      EXPECT_EQ(omp_get_max_threads(), team.threads);
      EXPECT_EQ(omp_get_dynamic(), dynamic);
    });
  }
}

TEST_P(Ops, AreRightOnAllThreadsOfARegionAtOnce) {
  const Trial trial(wrap);
  run_on_each(3, [&] { EXPECT_TRUE(trial.passes()); });
}

TEST_P(Ops, RoundTheSameWhateverThreadCountCameFirst) {
  const Layer layer{{6, 32, 20, 20}, {32, 32, 3, 3}, {.padding = 1}};
  const Tensor x = randn(layer.input);
  const Tensor w = randn(layer.weight);
  auto f = wrap(differentiate);
  std::map<int, std::vector<float>> first;
  for (int threads : {1, 3, 1, 3}) {
    run_with({threads}, [&] {
      const auto gradient = f(layer, x, w)[2].to_vector<float>();
      EXPECT_EQ(first.try_emplace(threads, gradient).first->second, gradient);
    });
  }
  EXPECT_NE(first[1], first[3]) << "three threads ran the plan of one";
}

TEST_P(Ops, WorkOnBothSidesOfAFork) {
  const Trial trial(wrap);
  run_with({2}, [&] {
    EXPECT_TRUE(trial.passes());
    EXPECT_TRUE(passes_in_a_child([&] {
      return trial.passes() && Trial(wrap, layers(2)).passes() &&
             omp_get_max_threads() == 2 &&
             passes_in_a_child([&] { return trial.passes(); });
    }));
    EXPECT_TRUE(trial.passes());
  });
}

class NewProcess : public testing::TestWithParam<Mode> {};
INSTANTIATE_TEST_SUITE_P(, NewProcess,
                         testing::Values(Mode::kEager, Mode::kCompiled),
                         testing::PrintToStringParamName());

TEST_P(NewProcess, OpsAreRightUnderOpenMpsVariables) {
  const auto run = [] {
    alarm(kSecondsForAHang);
    Wrapper wrap(GetParam());
    _exit(Trial(wrap).passes() ? 0 : 1);
  };
  for (const auto& [name, value] :
       {std::pair{"OMP_DYNAMIC", "true"}, {"OMP_THREAD_LIMIT", "1"}}) {
    const Environment environment({{"OMP_NUM_THREADS", "4,1"}, {name, value}});
    EXPECT_EXIT(run(), testing::ExitedWithCode(0), "") << name;
  }
}

TEST_P(NewProcess, OpsWorkInStaticDestructors) {
  // Freed memory is then overwritten.
  const Environment environment({{"MALLOC_PERTURB_", "165"}});
  const auto run = [](bool on_this_thread) {
    static LastUser user;
    if (on_this_thread) {
      user.use(GetParam());
    } else {
      std::thread([] { user.use(GetParam()); }).join();
    }
    std::exit(0);
  };
  EXPECT_EXIT(run(true), testing::ExitedWithCode(0), "ops worked");
  EXPECT_EXIT(run(false), testing::ExitedWithCode(0), "ops worked");
}

TEST_P(NewProcess, OpsWorkInThreadLocalDestructors) {
  const Environment environment({{"MALLOC_PERTURB_", "165"}});
  const auto run = [] {
    std::thread([] {
      thread_local LastUser user;
      user.use(GetParam());
    }).join();
    _exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "ops worked");
}

void expect_spin_count(const std::map<std::string, std::string>& variables,
                       const std::string& count) {
  const Environment environment(variables);
  const auto report = [] {
    omp_display_env(/*verbose=*/1);
    _exit(0);
  };
  EXPECT_EXIT(report(), testing::ExitedWithCode(0),
              "GOMP_SPINCOUNT = '" + count + "'");
}

TEST(Spinning, IsBriefByDefault) {
  expect_spin_count({}, "3000");
  expect_spin_count({{"OMP_NUM_THREADS", "2"}}, "3000");
}

TEST(Spinning, FollowsTheUsersVariables) {
  expect_spin_count({{"GOMP_SPINCOUNT", "77"}}, "77");
  expect_spin_count({{"OMP_WAIT_POLICY", "passive"}}, "0");
  expect_spin_count({{"OMP_WAIT_POLICY", "active"}}, "30000000000");
}

TEST(Spinning, LeavesNoVariableBehind) {
  const Environment environment({});
  EXPECT_EXIT(_exit(std::getenv("GOMP_SPINCOUNT") != nullptr),
              testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tandem::test
