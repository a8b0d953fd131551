#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <stdexcept>

#include "nn/io/test_files.h"
#include "tandem.h"

namespace tandem::test {
namespace {

// A run with state of every kind. The stored checkpoint is of this run, so its
// definition must not change.
struct Training {
  explicit Training(uint64_t seed = 0)
      : model((manual_seed(seed), nn::Linear(3, 4)), nn::BatchNorm1d(4),
              nn::Dropout(0.25), nn::Linear(4, 1)) {
    model.to(DType::kFloat64);
    checkpoint.add("model", model);
    checkpoint.add("optimizer", optimizer);
    checkpoint.add("schedule", schedule);
    checkpoint.add("batches", batches);
    checkpoint.add("steps", steps);
    checkpoint.add("loss", loss);
  }

  void train_until(int64_t last) {
    for (; steps < last; ++steps) {
      const Tensor x = batches.next()[0];
      optimizer.zero_grad();
      const Tensor error = nn::mse_loss(model(x), x.sum(1, true));
      error.backward();
      optimizer.step();
      schedule.step();
      loss = error.item<double>();
    }
  }

  nn::Sequential model;
  optim::AdamW optimizer{model.parameters(), {.lr = 0.1}};
  optim::WarmupCosineLR schedule{optimizer, 2, 20};
  data::Batches batches{{arange(30, {DType::kFloat64}).sin().reshape({10, 3})},
                        {.batch_size = 4, .shuffle = true}};
  int64_t steps = 0;
  double loss = 0;
  Checkpoint checkpoint;
};

class CheckpointTest : public testing::Test {
 protected:
  std::string bytes_of(const Training& training) const {
    training.checkpoint.save(folder_ + "/probe");
    return read_file(folder_ + "/probe");
  }

  const std::string folder_ = new_folder();
  const std::string path_ = folder_ + "/checkpoint.safetensors";
};

TEST_F(CheckpointTest, AResumedRunEndsAsAnUnbrokenOne) {
  for (int64_t stop : {0, 3, 4}) {
    Training whole;
    whole.train_until(stop);
    whole.checkpoint.save(path_);
    whole.train_until(9);
    const std::string expected = bytes_of(whole);

    Training resumed(/*seed=*/1);
    resumed.train_until(2);
    resumed.checkpoint.load(path_);
    EXPECT_EQ(resumed.steps, stop);
    resumed.train_until(9);
    EXPECT_TRUE(bytes_of(resumed) == expected) << "stopped at " << stop;
  }
}

// The file is of step 4, and the losses are those of the run that wrote it.
TEST_F(CheckpointTest, OpensVersion1) {
  Training training(/*seed=*/1);
  training.checkpoint.load("nn/io/testdata/version_1.safetensors");
  EXPECT_EQ(training.steps, 4);
  EXPECT_NEAR(training.loss, 0.341635091512536, 1e-12);
  training.train_until(9);
  EXPECT_NEAR(training.loss, 0.373157278495761, 1e-9);
}

// Each optimizer with a schedule, and a parameter that is listed twice.
struct Optimizers {
  Optimizers() {
    checkpoint.add("weights", weights);
    checkpoint.add("sgd", sgd);
    checkpoint.add("adam", adam);
    checkpoint.add("rmsprop", rmsprop);
    checkpoint.add("twice", twice);
    checkpoint.add("step_lr", stairs);
    checkpoint.add("linear_lr", linear);
    checkpoint.add("lambda_lr", lambda);
  }

  void train(int steps) {
    for (int i = 0; i < steps; ++i) {
      weights.zero_grad();
      for (const Tensor& x : p) {
        x.sin().sum().backward();
      }
      for (optim::Optimizer* o :
           std::vector<optim::Optimizer*>{&sgd, &adam, &rmsprop, &twice}) {
        o->step();
      }
      stairs.step();
      linear.step();
      lambda.step();
    }
  }

  nn::Sequential weights{nn::PReLU(), nn::PReLU(), nn::PReLU(), nn::PReLU()};
  Tensors p = weights.parameters();
  optim::SGD sgd{{p[0]}, {.lr = 0.1, .momentum = 0.9}};
  optim::Adam adam{{p[1]}, {.lr = 0.1}};
  optim::RMSprop rmsprop{{p[2]}, {.momentum = 0.5, .centered = true}};
  optim::SGD twice{{p[3], p[3]}, {.lr = 0.1}};
  optim::StepLR stairs{sgd, 2, {0.5}};
  optim::LinearLR linear{adam};
  optim::LambdaLR lambda{rmsprop, [](int64_t i) { return 1.0 / (i + 1); }};
  Checkpoint checkpoint;
};

// The file is of step 3, from before optimizers kept initial_lr. The weights
// are those that the run which wrote it reached.
TEST_F(CheckpointTest, OpensTheOptimizersAndSchedulesOfVersion1) {
  Optimizers run;
  run.checkpoint.load("nn/io/testdata/version_1_optimizers.safetensors");
  run.train(4);
  EXPECT_THAT(
      cat(run.p).to_vector<double>(),
      testing::Pointwise(testing::DoubleNear(1e-6),
                         {-0.6101011, -0.2506042, -0.02895613, -0.9863256}));
}

// The stored checkpoint is of this run, so its definition must not change.
struct SpectralRun {
  SpectralRun() {
    model.to(DType::kFloat64);
    checkpoint.add("model", model);
    checkpoint.add("adam", adam);
    checkpoint.add("cycle", cycle);
    checkpoint.add("sgd", sgd);
    checkpoint.add("sequence", sequence);
    checkpoint.add("plateau", plateau);
    checkpoint.add("scaler", scaler);
    checkpoint.add("batches", batches);
  }

  double train(int steps) {
    Tensor loss;
    for (int i = 0; i < steps; ++i) {
      const Tensor x = batches.next()[0];
      model.zero_grad();
      loss = nn::mse_loss(model(x), x.sum(1, true));
      scaler.scale(loss).backward();
      scaler.step(adam);
      scaler.step(sgd);
      scaler.update();
      cycle.step();
      sequence.step();
      plateau.step(loss);
    }
    return loss.item<double>();
  }

  nn::Sequential model{nn::SpectralNorm(nn::Linear(3, 3)), nn::Tanh(),
                       nn::WeightNorm(nn::Linear(3, 1))};
  optim::Adam adam{model[0].parameters(), {.amsgrad = true}};
  optim::OneCycleLR cycle{adam, 0.1, 12};
  optim::SGD sgd{model[2].parameters(), {.lr = 0.1, .momentum = 0.5}};
  optim::SequentialLR sequence{
      sgd, {optim::LinearLR(sgd), optim::ExponentialLR(sgd, 0.9)}, {3}};
  optim::ReduceLROnPlateau plateau{sgd, {.factor = 0.5, .patience = 1}};
  GradScaler scaler{{.growth_interval = 3}};
  data::Batches batches{{arange(30, {DType::kFloat64}).sin().reshape({10, 3})},
                        {.batch_size = 4, .shuffle = true}};
  Checkpoint checkpoint;
};

// Release 25bc4b6 wrote the file at step 5, and reached this loss. It stored no
// options, and listed a SpectralNorm's weight before its bias.
TEST_F(CheckpointTest, OpensVersion1WithoutOptions) {
  SpectralRun run;
  run.checkpoint.load("nn/io/testdata/version_1_spectral.safetensors");
  EXPECT_NEAR(run.train(6), 0.37864816417189, 1e-9);
}

// A part that takes its first value, and then throws what it likes.
struct Tracker {
  StateDict state_dict() const { return {{"best", tensor({best}, {})}}; }
  void load_state_dict(const StateDict& state) {
    best = state.at("best").item<double>();
    if (best == 1) {
      complain();
    }
  }

  double best;
  void (*complain)();
};

TEST_F(CheckpointTest, APartThatThrowsAnythingChangesNothing) {
  Training training;
  Tracker tracker{1};
  training.checkpoint.add("tracker", tracker);
  training.checkpoint.save(path_);
  training.train_until(2);
  tracker.best = 2;
  const std::string before = bytes_of(training);

  tracker.complain = [] { throw std::out_of_range("no such key"); };
  EXPECT_THROW(training.checkpoint.load(path_), std::out_of_range);
  EXPECT_TRUE(bytes_of(training) == before);
  tracker.complain = [] { throw 7; };
  EXPECT_THROW(training.checkpoint.load(path_), int);
  EXPECT_TRUE(bytes_of(training) == before);
  tracker.complain = [] { throw std::bad_alloc(); };
  EXPECT_THAT([&] { training.checkpoint.load(path_); },
              throws_with("out of memory"));
  EXPECT_TRUE(bytes_of(training) == before);
}

TEST_F(CheckpointTest, AFileThatDoesNotFitChangesNothing) {
  Training training;
  training.train_until(2);
  training.checkpoint.save(path_);
  const StateDict good = load_safetensors(path_);
  const SafetensorsMetadata version = load_safetensors_metadata(path_);
  training.train_until(5);
  const std::string before = bytes_of(training);

  const auto expect_refused = [&](const std::string& key, const Tensor& value,
                                  const SafetensorsMetadata& metadata,
                                  const char* cause) {
    StateDict state = good;
    state[key] = value;
    save_safetensors(state, path_, metadata);
    EXPECT_THAT([&] { training.checkpoint.load(path_); },
                throws_with(path_, cause));
    EXPECT_TRUE(bytes_of(training) == before) << cause;
  };
  expect_refused("steps.value", ones({2}), version, "the part \"steps\"");
  expect_refused("optimizer.state.0.exp_avg", ones({}), version,
                 "wrong shape: state.0.exp_avg");
  expect_refused("batches.examples", full({}, 11), version, "for 11 examples");
  expect_refused("critic.weight", ones({}), version, "the part \"critic\"");
  expect_refused("loss.value", ones({}), {}, "is not a checkpoint");
  expect_refused("loss.value", ones({}), {{"tandem_checkpoint_version", "2"}},
                 "format version 2");
}

TEST_F(CheckpointTest, AFailedLoadRestoresWhatPartsShare) {
  double shared = 1;
  Checkpoint checkpoint;
  checkpoint.add("a", shared);
  checkpoint.add("b", shared);
  checkpoint.save(path_);
  checkpoint.add("c", shared);
  shared = 2;
  EXPECT_THAT([&] { checkpoint.load(path_); }, throws_with("the part \"c\""));
  EXPECT_EQ(shared, 2);
}

TEST_F(CheckpointTest, RefusesBadNames) {
  Training training;
  EXPECT_THAT([&] { training.checkpoint.add("random", training.loss); },
              throws_with("is taken"));
  EXPECT_THAT([&] { training.checkpoint.add("a.b", training.loss); },
              throws_with("a dot"));
}

TEST_F(CheckpointTest, TheLastOneSurvivesAFullDisk) {
  Training training;
  training.checkpoint.save(path_);
  training.train_until(1);
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {.rlim_cur = 1000, .rlim_max = usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  std::string message;
  try {
    training.checkpoint.save(path_);
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(message, testing::HasSubstr("cannot write " + path_));
  training.checkpoint.load(path_);
  EXPECT_EQ(training.steps, 0);
}

// The child does little but save, so most kills land inside a save.
TEST_F(CheckpointTest, TheLastOneSurvivesAKillAtAnyMoment) {
  Training training;
  training.checkpoint.save(path_);
  std::mt19937 rng(0);
  for (int kills = 0; kills < 50; ++kills) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      while (true) {
        training.train_until(training.steps + 1);
        training.checkpoint.save(path_);
      }
    }
    usleep(rng() % 20'000);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    training.checkpoint.load(path_);
    ASSERT_EQ(training.batches.steps(), training.steps);
  }
}

}  // namespace
}  // namespace tandem::test
