#include "demos/support/training_loop.h"

#include <cmath>

#include "nn/io/test_files.h"

namespace tandem::demos {
namespace {

using test::throws_with;

// Each step adds one to a weight, and returns a loss.
class TrainingLoopTest : public testing::Test {
 protected:
  // Runs to step 9, and saves every 2. `trouble` gives the loss of step `at`.
  void run(int64_t at, const std::function<double()>& trouble,
           const std::string& resume = "") {
    TrainingLoop loop{.flags = {.steps = 9,
                                .out = out_,
                                .checkpoint_every = 2,
                                .resume = resume},
                      .columns = {"loss"}};
    loop.checkpoint.add("weight", weight_);
    data::Batches batches({arange(4)});
    loop.run(batches, [&](const Tensors&) {
      const double loss = batches.steps() == at ? trouble() : 1;
      ++weight_;
      return std::vector{loss};
    });
  }

  double saved_weight() const {
    return load_safetensors(path_).at("weight.value").item<double>();
  }

  const std::string out_ = test::new_folder();
  const std::string path_ = out_ + "/" + kCheckpointName;
  double weight_ = 0;
};

TEST_F(TrainingLoopTest, ALossThatIsNotFiniteKeepsTheGoodCheckpoint) {
  EXPECT_THAT([&] { run(6, [] { return NAN; }); },
              throws_with("diverged at step 6: loss", path_));
  EXPECT_EQ(saved_weight(), 4);
  EXPECT_THAT(test::names_in(out_),
              testing::UnorderedElementsAre(
                  kCheckpointName, "metrics.csv",
                  testing::StartsWith("events.out.tfevents.")));
}

TEST_F(TrainingLoopTest, WeightsThatGaveSuchALossAreNotGood) {
  EXPECT_THAT([&] { run(5, [] { return INFINITY; }); },
              throws_with("diverged at step 5"));
  EXPECT_EQ(saved_weight(), 2);
}

TEST_F(TrainingLoopTest, AWeightThatIsNotFiniteIsNeverSaved) {
  const auto spoil = [&] {
    weight_ = NAN;
    return 1;
  };
  EXPECT_THAT([&] { run(4, spoil); },
              throws_with("diverged at step 4: weight.value"));
  EXPECT_EQ(saved_weight(), 2);
}

TEST_F(TrainingLoopTest, SavesBeforeItStopsOnAnError) {
  const auto give_up = []() -> double { throw Error("no luck"); };
  EXPECT_THAT([&] { run(4, give_up); },
              throws_with("no luck", "Stopped after step 3", "--resume"));
  EXPECT_EQ(saved_weight(), 3);
  weight_ = 0;
  run(0, give_up, path_);
  EXPECT_EQ(saved_weight(), 9);
}

TEST_F(TrainingLoopTest, CountsInStridesAndMayFinishEarly) {
  std::vector<int64_t> checkpoints;
  TrainingLoop loop{
      .flags = {.steps = 100, .out = out_, .checkpoint_every = 25},
      .columns = {"score"},
      .stride = 10,
      .is_finished = [&] { return weight_ == 7; },
      .after_checkpoint = [&](SummaryWriter&,
                              int64_t steps) { checkpoints.push_back(steps); }};
  loop.run([&] { return std::vector{++weight_}; });
  EXPECT_THAT(checkpoints, testing::ElementsAre(30, 50, 70));
  EXPECT_THAT(test::read_file(out_ + "/metrics.csv"),
              testing::StartsWith("step,score\n10,1\n20,2\n"));
}

}  // namespace
}  // namespace tandem::demos
