// What optimizers share. Each is state and an update function with the name and
// the lists of PyTorch's functional form, such as `adam`, for code that keeps
// the state itself. In those functions:
//
//  - A parameter whose gradient is undefined is skipped altogether: no update,
//    no weight decay, and no step counted.
//  - An undefined tensor of state is made on first use. A list that the options
//    leave unused may be empty.
//  - `state_steps` are numbers, so that a compiled step reads no tensor.
//  - For a parameter of a half type, the arithmetic and the state are float32.
//  - Each parameter's update is one fused kernel, also in an eager program.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "autograd/tensor.h"
#include "nn/optim/param_groups.h"
#include "nn/state_dict.h"

namespace tandem::internal {
class Partition;
class UpdateRule;
}  // namespace tandem::internal

namespace tandem::optim {

class Optimizer;

// A schedule's reference to its optimizer's groups. It stays valid when the
// optimizer moves.
class BorrowedGroups {
 public:
  explicit BorrowedGroups(Optimizer& optimizer);

  // Throws if the optimizer has been destroyed or assigned to.
  internal::ParamGroups& operator*() const;
  internal::ParamGroups* operator->() const { return &**this; }

 private:
  std::weak_ptr<internal::ParamGroups> groups_;
};

// An option that is left unset has the value that the optimizer was made with.
struct ParamGroup {
  std::vector<Tensor> params;
  std::optional<double> lr;
  std::optional<double> weight_decay;
};

// What an optimizer is made with: the tensors of one group, or several groups.
//
//   optim::AdamW optimizer({{.params = body.parameters(), .lr = 2e-5},
//                           {.params = head.parameters()}});
struct Parameters {
  // NOLINTBEGIN(google-explicit-constructor)
  Parameters(std::vector<Tensor> tensors) : groups{{std::move(tensors)}} {}
  Parameters(std::initializer_list<Tensor> tensors) : groups{{tensors}} {}
  template <std::same_as<ParamGroup> Group = ParamGroup>
  Parameters(std::initializer_list<std::type_identity_t<Group>> given)
      : groups(given) {}
  Parameters(std::vector<ParamGroup> given) : groups(std::move(given)) {}
  template <std::input_iterator Iterator>
  Parameters(Iterator first, Iterator last) : groups{{{first, last}}} {}
  // NOLINTEND(google-explicit-constructor)

  std::vector<ParamGroup> groups;
};

class Optimizer {
 public:
  Optimizer(Optimizer&&) noexcept = default;
  Optimizer& operator=(Optimizer&&) noexcept = default;
  virtual ~Optimizer() = default;

  void zero_grad();  // Leaves the gradients undefined.

  void step();

  // A parameter that a group lists twice is updated twice, with one state, and
  // raises a warning.
  void add_param_group(const ParamGroup& group);
  size_t group_count() const { return groups().groups.size(); }
  std::vector<Tensor> parameters() const;

  double lr(size_t group = 0) const { return option("lr", group); }
  void set_lr(double lr) { set_option("lr", lr); }
  void set_lr(size_t group, double lr) { set_option(group, "lr", lr); }

  // PyTorch's `param_groups[group][key]`, with keys such as "momentum",
  // "weight_decay" and "betas.0". A bool is 0 or 1. A compiled step keeps its
  // plan, unless a term comes or goes, as when a momentum leaves 0.
  double option(std::string_view key, size_t group = 0) const;
  void set_option(std::string_view key, double value);  // Of every group.
  void set_option(size_t group, std::string_view key, double value);

  // Under PyTorch's keys: each option, as in "param_groups.G.betas.0", and for
  // parameter number P "state.P.step" and, after its first step, averages such
  // as "state.P.exp_avg". Those are not copied.
  StateDict state_dict() const;
  // Copies it all in, or throws and changes nothing. The state may be one of
  // PyTorch's from load_weights(). An option that it lacks keeps its value.
  void load_state_dict(const StateDict& state);

 protected:
  // The arguments of an update function, as lists of one parameter.
  struct Update {
    std::span<Tensor> average(size_t k) const { return averages.subspan(k, 1); }

    std::span<const Tensor> params, grads;
    std::span<Tensor> averages;  // In the constructor's order.
    std::span<int64_t> state_steps;
    std::span<const double> options;  // The group's, in that order too.
    // Whether this is the first call of step() to reach the parameter. For one
    // that is listed twice, that holds for both updates.
    bool is_first;
  };

  using Option = internal::OptimizerOption;

  // A tensor to keep for each parameter. If it names an option, it is
  // needed only while that option is other than 0.
  struct Average {
    std::string name;
    const char* option = nullptr;
    bool is_one_number = false;  // And not of the parameter's shape.
  };

  // `name` must be a literal. It opens error messages. The first option is
  // "lr", one is "weight_decay", and OneCycleLR cycles "betas.0" or "momentum".
  Optimizer(const char* name, Parameters parameters,
            std::vector<Option> options, std::vector<Average> averages,
            std::function<void(const Update&)> update);

  // For distributed::ZeroRedundancyOptimizer. The update must treat each
  // element alike and on its own.
  void split_state(std::shared_ptr<const internal::Partition> partition);

 private:
  friend class BorrowedGroups;
  friend class internal::UpdateRule;
  using Group = internal::ParamGroups::Group;

  struct Entry {
    int64_t steps() const;  // None if a failure has lost the averages.

    Tensor parameter;
    size_t group;
    size_t owner;    // The parameter's first entry, which holds its state.
    int64_t repeat;  // How often the group has listed it before.
    // Its steps so far. A recording takes back those that it fails to make.
    std::shared_ptr<int64_t> count = std::make_shared<int64_t>();
    std::vector<Tensor> averages;  // None before the first step.
  };

  internal::ParamGroups& groups() const;  // Throws after a move.
  Group& group_at(size_t group) const;
  bool needs(const Average& average, const Group& group) const;
  void step_in_parts();
  // `parameter` and `gradient` are the entry's, or this process's part of them.
  void step(Entry& entry, int64_t repeat, const Tensor& parameter,
            const Tensor& gradient) const;

  // The parts of load_state_dict().
  std::vector<Group> stored_groups(const StateDict& state,
                                   std::vector<int64_t>& numbers) const;
  void undo_old_order(const StateDict& state,
                      std::vector<int64_t>& numbers) const;

  std::shared_ptr<internal::ParamGroups> groups_;
  std::vector<Average> averages_;
  std::function<void(const Update&)> update_;
  std::vector<Entry> entries_;
  std::shared_ptr<const internal::Partition> partition_;  // Usually null.
};

}  // namespace tandem::optim
