// What optimizers share. A parameter whose gradient is undefined is skipped
// altogether: no update, no weight decay, and no step counted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "autograd/tensor.h"
#include "nn/state_dict.h"

namespace tandem::optim {

class LambdaLR;

// What is left unset is as the optimizer's options gave it.
struct ParamGroup {
  std::vector<Tensor> params;
  std::optional<double> lr;
  std::optional<double> weight_decay;
};

class Optimizer {
 public:
  Optimizer(Optimizer&&) noexcept = default;
  Optimizer& operator=(Optimizer&&) noexcept = default;
  virtual ~Optimizer() = default;

  void zero_grad();  // Leaves the gradients undefined.

  // Each parameter's update is one fused kernel, also in an eager program.
  void step();

  // The constructor's parameters are group 0. One that a group lists twice is
  // updated twice, with one state, and raises a warning.
  void add_param_group(const ParamGroup& group);
  size_t group_count() const { return groups_.size(); }
  std::vector<Tensor> parameters() const;

  double lr(size_t group = 0) const;
  void set_lr(double lr);  // Of every group.
  void set_lr(size_t group, double lr);

  // "param_groups.G.lr", and for parameter number P "state.P.step" and, after
  // its first step, averages such as "state.P.exp_avg". Those are not copied.
  // A group that a schedule was made for has "param_groups.G.initial_lr" too.
  StateDict state_dict() const;
  // Copies it all in, or throws and changes nothing.
  void load_state_dict(const StateDict& state);

 protected:
  // One parameter's turn. It is under no-grad.
  struct Update {
    // The gradient with L2 decay added.
    Tensor decayed_gradient() const;

    const Tensor& parameter;
    const Tensor& gradient;
    double lr, weight_decay;
    int64_t step;                      // From 1.
    std::span<const Tensor> averages;  // They start as zeros.
    // Whether this call of step() made them. For a parameter that is listed
    // twice, that holds for two turns.
    bool is_first;
  };

  // `name` must be a literal. It opens error messages. `averages` names the
  // tensors to keep for each parameter.
  Optimizer(const char* name, std::vector<Tensor> parameters, double lr,
            double weight_decay, std::vector<std::string> averages);

  virtual void update(const Update& update) const = 0;

  // For a momentum that a schedule turns on. It does nothing if it is kept
  // already.
  void start_keeping_average(const std::string& name);

  // Both return `value`.
  double not_negative(const char* option, double value) const;
  double below_one(const char* option, double value) const;

 private:
  friend class LambdaLR;

  struct Group {
    double lr, weight_decay;
    std::optional<double> initial_lr;  // Before any schedule changed it.
  };
  struct Entry {
    int64_t steps() const;  // None if a failure has lost the averages.

    Tensor parameter;
    size_t group;
    size_t owner;  // The parameter's first entry, which holds its state.
    // Shared with a recording, which takes back the steps that it fails to
    // make.
    std::shared_ptr<int64_t> count = std::make_shared<int64_t>();
    std::vector<Tensor> averages;  // None before the first step.
  };

  // OneCycleLR sets the momentum, or Adam's first beta, with this.
  virtual void take_scheduled_momentum(double momentum);

  void step(Entry& entry, bool is_first) const;
  size_t checked_group(size_t group) const;

  const char* name_;
  Group defaults_;
  std::vector<std::string> average_names_;
  std::vector<Group> groups_;
  std::vector<Entry> entries_;
  bool has_stepped_ = false;
};

}  // namespace tandem::optim
