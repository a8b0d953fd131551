// What every training demo does around its step: feed it batches, show and log
// its numbers for TensorBoard and as CSV, save checkpoints, stop cleanly on
// Ctrl-C, and resume.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "demos/support/metrics.h"
#include "demos/support/training_flags.h"
#include "tandem.h"

namespace tandem::demos {

// The processes that train together. This one is a process on its own.
struct Team {
  virtual ~Team() = default;

  virtual data::Shard shard() const { return {}; }
  virtual bool any(bool flag) const { return flag; }
  virtual void save(const Checkpoint& checkpoint,
                    const std::string& path) const {
    checkpoint.save(path);
  }
  virtual void load(Checkpoint& checkpoint, const std::string& path) const {
    checkpoint.load(path);
  }

  bool leads() const { return shard().index == 0; }  // Only the leader writes.
};

// A part for a Checkpoint: a schedule's step and base rates, without its
// length. A resumed run takes that from its own --steps or --epochs.
struct ScheduleProgress {
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state) const {
    schedule.load_state_dict(state);
  }

  optim::LRScheduler& schedule;
};

struct TrainingLoop {
  // Takes a batch, and returns a number for each of `columns`.
  using Step = std::function<std::vector<double>(const Tensors& batch)>;

  // Runs the steps that are left, and returns the numbers of all. `Source` is
  // Batches or a DataLoader.
  //
  // On SIGINT or SIGTERM it saves and throws Interrupted. If a step throws, it
  // saves and throws an Error. If a loss or a weight is not finite, it throws
  // an Error and leaves the last good checkpoint in place.
  template <class Source>
  Metrics run(Source& source, const Step& step, const Team& team = {}) const {
    return run_steps(
        {source.per_epoch(), [&] { return source.next(); },
         [&] { return source.state_dict(); },
         [&](const StateDict& state) { source.load_state_dict(state); }},
        step, team);
  }

  // For a demo that makes its own data, and so has no epochs.
  Metrics run(const std::function<std::vector<double>()>& step) const {
    return run_steps({}, [&](const Tensors&) { return step(); }, {});
  }

  struct Data {
    int64_t per_epoch = 0;
    std::function<Tensors()> next;
    std::function<StateDict()> state_dict;
    std::function<void(const StateDict&)> load_state_dict;
  };
  Metrics run_steps(const Data& data, const Step& step, const Team& team) const;

  TrainingFlags flags;
  Checkpoint checkpoint;  // With the models, optimizers and schedules.
  std::vector<std::string> columns;
  std::vector<std::string>
      shown;  // In the progress bar. By default the losses.

  // The speed is in this unit, of which an example has so many.
  std::string unit = "images";
  int64_t units_per_example = 1;

  int64_t stride = 1;  // The steps that one call of `step` counts as.
  std::function<bool()> is_finished;  // Ends the run before its last step.

  // Adds to the log after each regular checkpoint, and after the last.
  std::function<void(SummaryWriter& log, int64_t steps)> after_checkpoint;
};

}  // namespace tandem::demos
