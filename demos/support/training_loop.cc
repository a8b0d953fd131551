#include "demos/support/training_loop.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <optional>

#include "absl/strings/str_cat.h"
#include "demos/support/checkpoint_file.h"
#include "demos/support/cli.h"
#include "demos/support/device_flag.h"
#include "demos/support/pictures.h"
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

// The place in the data. Pictures get deleted and texts edited between two
// runs, so the number of examples may differ from the checkpoint's.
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
    return data.state_dict ? state_dict().at("examples").item<int64_t>() : 0;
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

std::vector<std::string> headings_for(const std::vector<std::string>& columns,
                                      bool has_epochs) {
  std::vector<std::string> headings{"step", "epoch"};
  headings.resize(has_epochs ? 2 : 1);
  headings.insert(headings.end(), columns.begin(), columns.end());
  return headings;
}

// One process's run, from its first step or its checkpoint.
class Run {
 public:
  Run(const TrainingLoop& loop, const TrainingLoop::Data& data,
      const Team& team)
      : loop_(loop), flags_(loop.flags), data_(data), team_(team) {
    if (has_data()) {
      state_.add("data", place_);
    }
    state_.add("metrics", metrics_);
  }

  Metrics run(const TrainingLoop::Step& step) {
    const int64_t wanted = flags_.total_steps(data_.per_epoch);
    const int64_t total =
        std::max(wanted / loop_.stride, int64_t{1}) * loop_.stride;
    const auto goes_on = [&] {
      return done() < total && !(loop_.is_finished && loop_.is_finished());
    };
    start(total);
    std::cout << "Training on " << describe(flags_.device) << '\n';
    const StopRequest request;
    ProgressBar bar(
        total,
        {.disable = !team_.leads(), .unit = loop_.unit, .initial = done()});
    while (goes_on()) {
      const std::string not_finite = take_step_or_save(step, bar);
      // One exchange with the team asks both questions, on most steps.
      const bool stops =
          team_.any(!not_finite.empty() || StopRequest::received != 0);
      if (stops) {
        stop_if_diverged(not_finite);
      }
      file_.forget_previous();
      if (stops && goes_on()) {
        save();
        throw Interrupted(how_to_go_on(),
                          StopRequest::received == SIGTERM ? SIGTERM : SIGINT);
      }
      if (done() % flags_.checkpoint_every < loop_.stride && goes_on()) {
        save_and_log();
      }
    }
    save_and_log();
    return metrics_;
  }

 private:
  int64_t done() const { return metrics_.rows() * loop_.stride; }
  bool has_data() const { return data_.per_epoch > 0; }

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
                << (flags_.input == Input::kText ? " pieces of text"
                                                 : " pictures")
                << ", and there are now " << place_.examples()
                << ", so their order changes, as do any that are held out\n";
    }
    if (!team_.leads()) {
      return;
    }
    // Forgetting --resume, or mistaking --data, must not cost the earlier run.
    std::error_code missing;
    const bool in_place = fs::equivalent(file_.path(), flags_.resume, missing);
    if (other_data || !in_place) {
      file_.keep_for_good();
    }
    open_log(in_place);
  }

  // The log goes on from the checkpoint's step, so that what a killed run wrote
  // after that is hidden. A checkpoint from elsewhere brings its curves along.
  void open_log(bool in_place) {
    log_.emplace(flags_.out,
                 SummaryWriterOptions{.purge_step = in_place ? done() + 1 : 1});
    if (in_place) {
      return;
    }
    for (const std::string& column : loop_.columns) {
      int64_t step = 0;
      for (const double value : metrics_.column(column)) {
        log_->add_scalar(column, value, step += loop_.stride);
      }
    }
  }

  bool is_shown(const std::string& column) const {
    return loop_.shown.empty() ? column.ends_with("loss")
                               : std::ranges::count(loop_.shown, column) > 0;
  }

  // Returns the name of a number that is not finite, or "".
  std::string take_step(const TrainingLoop::Step& step, ProgressBar& bar) {
    const Tensors batch = has_data() ? data_.next() : Tensors();
    const std::vector<double> values = step(batch);
    std::vector<Metrics::Value> row{done() + loop_.stride};
    if (has_data()) {
      const int64_t epoch = done() / data_.per_epoch + 1;
      row.emplace_back(epoch);
      bar.set_description(absl::StrCat("epoch ", epoch));
    }
    row.insert(row.end(), values.begin(), values.end());
    metrics_.add(row);

    std::vector<std::pair<std::string, double>> shown;
    std::string not_finite;
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string& column = loop_.columns[i];
      if (log_) {
        log_->add_scalar(column, values[i], done());
      }
      if (is_shown(column)) {
        shown.emplace_back(column, values[i]);
      }
      if (not_finite.empty() && !std::isfinite(values[i])) {
        not_finite = column;
      }
    }
    const int64_t examples =
        has_data() ? batch[0].size(0) * team_.shard().count : loop_.stride;
    bar.set_postfix(shown);
    bar.update(loop_.stride, examples * loop_.units_per_example);
    return not_finite;
  }

  std::string take_step_or_save(const TrainingLoop::Step& step,
                                ProgressBar& bar) try {
    return take_step(step, bar);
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

  void save_and_log() {
    save();
    if (log_ && loop_.after_checkpoint) {
      loop_.after_checkpoint(*log_, done());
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
  Place place_{data_,
               flags_.input == Input::kText || is_picture_folder(flags_.data)};
  Metrics metrics_{headings_for(loop_.columns, has_data())};
  Checkpoint state_ = loop_.checkpoint;
  CheckpointFile file_{flags_.out};
  std::optional<SummaryWriter> log_;  // The leader's.
  int64_t saved_at_ = 0;
};

}  // namespace

Metrics TrainingLoop::run_steps(const Data& data, const Step& step,
                                const Team& team) const {
  return Run(*this, data, team).run(step);
}

StateDict ScheduleProgress::state_dict() const {
  const StateDict all = schedule.state_dict();
  Tensors rates(schedule.get_last_lr().size());
  for (size_t group = 0; group < rates.size(); ++group) {
    rates[group] = all.at("base_lrs." + std::to_string(group));
  }
  return {{"last_epoch", all.at("last_epoch")}, {"base_lrs", stack(rates)}};
}

}  // namespace tandem::demos
