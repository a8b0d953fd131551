#include "demos/support/training_loop.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "demos/support/checkpoint_file.h"
#include "demos/support/cli.h"
#include "demos/support/device_flag.h"
#include "demos/support/pictures.h"
#include "demos/support/progress.h"
#include "tensor/fail.h"

namespace tandem::demos {
namespace {

namespace fs = std::filesystem;

// For its lifetime, a request to stop only sets a flag.
class StopRequest {
 public:
  StopRequest() { received = 0; }
  StopRequest(const StopRequest&) = delete;
  StopRequest& operator=(const StopRequest&) = delete;
  ~StopRequest() {
    std::signal(SIGINT, on_interrupt_);
    std::signal(SIGTERM, on_terminate_);
  }

  static inline std::atomic<int> received;

 private:
  static void note(int signal) { received = signal; }

  void (*on_interrupt_)(int) = std::signal(SIGINT, note);
  void (*on_terminate_)(int) = std::signal(SIGTERM, note);
};

// The place in the data. Pictures get deleted or repaired between two runs, so
// the number of examples in a folder may differ from the checkpoint's.
struct Place {
  StateDict state_dict() const { return data.state_dict(); }
  void load_state_dict(StateDict state) {
    if (const auto saved = state.find("examples");
        may_differ && saved != state.end()) {
      examples_before = saved->second.item<int64_t>();
      saved->second = state_dict().at("examples");
    }
    data.load_state_dict(state);
  }

  int64_t examples() const {
    return state_dict().at("examples").item<int64_t>();
  }

  const TrainingLoop::Data& data;
  bool may_differ;
  int64_t examples_before = examples();
};

// The key of a tensor that holds a NaN or an infinity, or "".
std::string first_not_finite(const StateDict& state) {
  for (const auto& [key, tensor] : state) {
    if (internal::is_floating(tensor.dtype()) && tensor.numel() > 0 &&
        !(std::isfinite(tensor.amax().item<double>()) &&
          std::isfinite(tensor.amin().item<double>()))) {
      return key;
    }
  }
  return "";
}

std::vector<std::string> headings_for(const std::vector<std::string>& columns) {
  std::vector<std::string> headings{"step", "epoch"};
  headings.insert(headings.end(), columns.begin(), columns.end());
  return headings;
}

// One process's run, from its first step or its checkpoint.
class Run {
 public:
  Run(const TrainingLoop& loop, const TrainingLoop::Data& data,
      const Team& team)
      : loop_(loop), flags_(loop.flags), data_(data), team_(team) {
    state_.add("data", place_);
    state_.add("metrics", metrics_);
  }

  Metrics run(const TrainingLoop::Step& step) {
    const int64_t total = flags_.total_steps(data_.per_epoch);
    start(total);
    std::cout << "Training on " << describe(flags_.device) << '\n';
    const StopRequest request;
    Progress progress(total);
    progress.skip(done());
    while (done() < total) {
      const std::string not_finite = take_step_or_save(step, progress);
      // One exchange with the team asks both questions, on most steps.
      const bool stops =
          team_.any(!not_finite.empty() || StopRequest::received != 0);
      if (stops) {
        stop_if_diverged(not_finite);
      }
      file_.forget_previous();
      if (stops && done() < total) {
        save();
        throw Interrupted(how_to_go_on(),
                          StopRequest::received == SIGTERM ? SIGTERM : SIGINT);
      }
      if (done() < total && done() % flags_.checkpoint_every == 0) {
        save();
      }
    }
    save();
    return metrics_;
  }

 private:
  int64_t done() const { return metrics_.rows(); }

  void start(int64_t total) {
    if (!flags_.resume.empty()) {
      team_.load(state_, flags_.resume);
      std::cout << "Resumed after step " << done() << " from " << flags_.resume
                << '\n';
    }
    saved_at_ = done();
    if (done() > total) {
      internal::fail(flags_.resume, " is at step ", done(),
                     ", which is past the total of ", total,
                     "; --steps and --epochs count from the run's start");
    }
    const bool other_data = place_.examples_before != place_.examples();
    if (other_data) {
      std::cout << "That run trained on " << place_.examples_before
                << " pictures, and there are now " << place_.examples()
                << ", so their order changes, as do any that are held out\n";
    }
    // Forgetting --resume, or mistaking --data, must not cost the earlier run.
    std::error_code missing;
    if (team_.leads() &&
        (other_data || !fs::equivalent(file_.path(), flags_.resume, missing))) {
      file_.keep_for_good();
    }
  }

  // Returns the name of a number that is not finite, or "".
  std::string take_step(const TrainingLoop::Step& step, Progress& progress) {
    const Tensors batch = data_.next();
    const std::vector<double> values = step(batch);
    const int64_t epoch = done() / data_.per_epoch + 1;
    std::vector<Metrics::Value> row{done() + 1, epoch};
    std::vector<Progress::NamedValue> shown;
    std::string not_finite;
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string& column = loop_.columns.at(i);
      row.emplace_back(values[i]);
      if (column.ends_with("loss")) {
        shown.emplace_back(column, values[i]);
      }
      if (not_finite.empty() && !std::isfinite(values[i])) {
        not_finite = column;
      }
    }
    metrics_.add(row);
    if (team_.leads()) {
      progress.advance(batch[0].size(0) * team_.shard().count,
                       absl::StrCat("epoch ", epoch), shown);
    }
    return not_finite;
  }

  std::string take_step_or_save(const TrainingLoop::Step& step,
                                Progress& progress) try {
    return take_step(step, progress);
  } catch (const std::exception& error) {
    if (done() == saved_at_) {
      throw;  // There is nothing to lose.
    }
    try {
      save();
    } catch (const std::exception& second) {
      internal::fail(error.what(), "\nSaving failed too: ", second.what());
    }
    internal::fail(error.what(), "\n", how_to_go_on());
  }

  // `what` is this process's number that is not finite, or "".
  void stop_if_diverged(const std::string& what) {
    if (!team_.any(!what.empty())) {
      return;
    }
    file_.restore_previous();
    std::error_code missing;
    internal::fail("training diverged at step ", done(), ": ",
                   what.empty() ? "a number of another process" : what,
                   " is not finite, so that step was not saved",
                   fs::exists(file_.path(), missing)
                       ? "; " + file_.path() + " is from before"
                       : "");
  }

  void save() {
    stop_if_diverged(first_not_finite(loop_.checkpoint.state_dict()));
    if (team_.leads()) {
      file_.hold_previous();
    }
    team_.save(state_, file_.path());
    saved_at_ = done();
    if (team_.leads()) {
      metrics_.save(flags_.out + "/metrics.csv");
    }
  }

  std::string how_to_go_on() const {
    return absl::StrCat("Stopped after step ", done(), ", and saved ",
                        file_.path(), ". To go on, add --resume.");
  }

  const TrainingLoop& loop_;
  const TrainingFlags& flags_;
  const TrainingLoop::Data& data_;
  const Team& team_;
  Place place_{data_, is_picture_folder(flags_.data)};
  Metrics metrics_{headings_for(loop_.columns)};
  Checkpoint state_ = loop_.checkpoint;
  CheckpointFile file_{flags_.out};
  int64_t saved_at_ = 0;
};

}  // namespace

Metrics TrainingLoop::run_steps(const Data& data, const Step& step,
                                const Team& team) const {
  return Run(*this, data, team).run(step);
}

}  // namespace tandem::demos
