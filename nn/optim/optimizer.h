// What optimizers share. A parameter whose gradient is undefined is skipped
// altogether: no update, no weight decay, and no step counted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "autograd/tensor.h"
#include "nn/optim/param_groups.h"
#include "nn/state_dict.h"

namespace tandem::optim {

class Optimizer;

// What a schedule keeps of its optimizer. It follows a move.
class BorrowedGroups {
 public:
  explicit BorrowedGroups(Optimizer& optimizer);

  // Throws if the optimizer has been destroyed or assigned to.
  internal::ParamGroups& operator*() const;
  internal::ParamGroups* operator->() const { return &**this; }

 private:
  std::weak_ptr<internal::ParamGroups> groups_;
};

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

  // Each parameter's update is one fused kernel, also in an eager program. For
  // a parameter of a half type, the arithmetic and the averages are float32.
  void step();

  // The constructor's parameters are group 0. One that a group lists twice is
  // updated twice, with one state, and raises a warning.
  void add_param_group(const ParamGroup& group);
  size_t group_count() const { return groups().groups.size(); }
  std::vector<Tensor> parameters() const;

  double lr(size_t group = 0) const;
  void set_lr(double lr);  // Of every group.
  void set_lr(size_t group, double lr);

  // Under PyTorch's keys: each option, as in "param_groups.G.betas.0", and for
  // parameter number P "state.P.step" and, after its first step, averages such
  // as "state.P.exp_avg". Those are not copied.
  StateDict state_dict() const;
  // Copies it all in, or throws and changes nothing. The state may be one of
  // PyTorch's from load_weights(). An option that it lacks keeps its value.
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
    std::span<const double>
        options;  // The group's, in the constructor's order.
  };

  using Option = internal::OptimizerOption;

  // A tensor to keep for each parameter. If it names an option, it is undefined
  // until that option is other than 0.
  struct Average {
    std::string name;
    const char* option = nullptr;
  };

  // `name` must be a literal. It opens error messages. The options are saved
  // with the state, and OneCycleLR cycles "betas.0" or "momentum".
  Optimizer(const char* name, std::vector<Tensor> parameters, double lr,
            double weight_decay, std::vector<Option> options,
            std::vector<Average> averages);
  Optimizer(const char* name, std::vector<Tensor> parameters, double lr,
            double weight_decay, const std::vector<std::string>& averages);

  virtual void update(const Update& update) const = 0;

  // Both return `value`.
  double not_negative(const char* option, double value) const;
  double below_one(const char* option, double value) const;

 private:
  friend class BorrowedGroups;
  using Group = internal::ParamGroups::Group;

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

  internal::ParamGroups& groups() const;  // Throws after a move.
  Group& group_at(size_t group) const;
  bool needs(const Average& average, const Group& group) const;
  void step(Entry& entry, bool is_first) const;

  // The parts of load_state_dict().
  std::vector<Group> stored_groups(const StateDict& state,
                                   std::vector<int64_t>& numbers) const;
  void undo_old_order(const StateDict& state,
                      std::vector<int64_t>& numbers) const;

  std::shared_ptr<internal::ParamGroups> groups_;
  double default_lr_, default_weight_decay_;
  std::vector<Average> averages_;
  std::vector<Entry> entries_;
  std::map<const internal::TensorImpl*, size_t> owners_;  // Their entries.
};

}  // namespace tandem::optim
