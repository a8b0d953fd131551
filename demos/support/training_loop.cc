#include "demos/support/training_loop.h"

#include <atomic>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "demos/support/cli.h"
#include "demos/support/device_flag.h"
#include "demos/support/progress.h"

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

// Forgetting --resume must not cost the run that was to be resumed, so its
// checkpoint gets a second name that nothing ever replaces.
void keep_other_run(const std::string& path, const TrainingFlags& flags) {
  std::error_code error;
  if (!fs::exists(path, error) || fs::equivalent(path, flags.resume, error)) {
    return;
  }
  std::string kept;
  for (int number = 1; kept.empty() || fs::exists(kept, error); ++number) {
    kept = absl::StrCat(flags.out, "/checkpoint.", number, ".safetensors");
    if (fs::equivalent(path, kept, error)) {
      return;
    }
  }
  fs::create_hard_link(path, kept, error);
  if (error) {
    fs::rename(path, kept);
  }
  std::cout << "Kept an earlier run's checkpoint as " << kept << '\n';
}

}  // namespace

Metrics TrainingLoop::run_steps(int64_t per_epoch,
                                const std::function<Tensors()>& next,
                                const Step& step, const Team& team) const {
  std::vector<std::string> headings{"step", "epoch"};
  headings.insert(headings.end(), columns.begin(), columns.end());
  Metrics metrics(headings);
  Checkpoint state = checkpoint;
  state.add("metrics", metrics);
  if (!flags.resume.empty()) {
    team.load(state, flags.resume);
    std::cout << "Resumed after step " << metrics.rows() << " from "
              << flags.resume << '\n';
  }

  const int64_t total = flags.total_steps(per_epoch);
  if (metrics.rows() > total) {
    throw Error(
        absl::StrCat(flags.resume, " is at step ", metrics.rows(),
                     ", which is past the total of ", total,
                     "; --steps and --epochs count from the run's start"));
  }
  const std::string path = flags.out + "/" + kCheckpointName;
  if (team.leads()) {
    keep_other_run(path, flags);
  }
  const auto save = [&] {
    team.save(state, path);
    if (team.leads()) {
      metrics.save(flags.out + "/metrics.csv");
    }
  };

  std::cout << "Training on " << describe(flags.device) << '\n';
  const StopRequest request;
  Progress progress(total);
  progress.skip(metrics.rows());
  while (metrics.rows() < total) {
    const Tensors batch = next();
    const std::vector<double> values = step(batch);
    const int64_t epoch = metrics.rows() / per_epoch + 1;
    std::vector<Metrics::Value> row{metrics.rows() + 1, epoch};
    std::vector<Progress::NamedValue> shown;
    for (size_t i = 0; i < values.size(); ++i) {
      row.emplace_back(values[i]);
      if (columns.at(i).ends_with("loss")) {
        shown.emplace_back(columns[i], values[i]);
      }
    }
    metrics.add(row);
    if (team.leads()) {
      progress.advance(batch[0].size(0) * team.shard().count,
                       absl::StrCat("epoch ", epoch), shown);
    }
    if (metrics.rows() == total) {
      break;
    }
    if (team.any(StopRequest::received != 0)) {
      save();
      throw Interrupted(
          absl::StrCat("Stopped after step ", metrics.rows(), ", and saved ",
                       path, ". To go on, add --resume."),
          StopRequest::received == SIGTERM ? SIGTERM : SIGINT);
    }
    if (metrics.rows() % flags.checkpoint_every == 0) {
      save();
    }
  }
  save();
  return metrics;
}

}  // namespace tandem::demos
