// A tree of named parameters and buffers. A model of your own:
//
//   struct Block : nn::Module {
//     nn::Linear& linear = add_module("linear", nn::Linear(8, 8));
//     Tensor forward(const Tensor& x) { return x + linear(x).relu(); }
//   };
//
// Children live on the heap, so references to them survive a move. Moving, to()
// and load_state_dict() keep each parameter the same Tensor, so an optimizer
// made earlier stays valid.
#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "autograd/tensor.h"
#include "nn/state_dict.h"

namespace tandem {

namespace nn {
class Module;
}  // namespace nn

namespace internal {

void check_position(const char* container, size_t index, size_t size);

// Warns of each of a layer's public `members` that is not what it registered.
void check_members(
    const nn::Module& module, const char* layer,
    std::initializer_list<std::pair<const char*, const Tensor*>> members);

}  // namespace internal

namespace nn {

struct LoadOptions {
  // If not, what fits is loaded, and the other keys are returned.
  bool strict = true;
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

class Module {
 public:
  Module() = default;
  Module(Module&&) noexcept = default;
  virtual ~Module() = default;

  // In the order added, own before children's. A shared one comes once.
  std::vector<Tensor> parameters() const;
  NamedTensors named_parameters() const;
  NamedTensors named_buffers() const;

  // Parameters and buffers under PyTorch's keys: detached, but not copied.
  StateDict state_dict() const;

  // Copies every value in, converted to its tensor's type, or throws with all
  // the keys that are missing, unexpected or of the wrong shape, and changes
  // nothing. One name is enough for a tensor that has several. As in PyTorch,
  // num_batches_tracked may be missing, and shape [1] fits a 0-d tensor.
  IncompatibleKeys load_state_dict(const StateDict& state,
                                   LoadOptions options = {});

  // Calls `visit` with every descendant, children first, and then with this.
  void apply(const std::function<void(Module&)>& visit);

  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const { return training_; }

  void zero_grad();  // Leaves the gradients undefined.
  void requires_grad_(bool requires_grad = true);
  void to(Device device);
  void to(DType dtype);  // Converts the floating-point tensors.

 protected:
  template <std::derived_from<Module> M>
  M& add_module(const std::string& name, M module) {
    check_name(name);
    auto child = std::make_unique<M>(std::move(module));
    M& added = *child;
    children_.emplace_back(name, std::move(child));
    return added;
  }

  // Both return `tensor`. A parameter is made to require grad.
  Tensor add_parameter(const std::string& name, Tensor tensor);
  Tensor add_buffer(const std::string& name, Tensor tensor);

  // Gives a parameter or a buffer another key.
  void rename(const std::string& from, const std::string& to);

 private:
  friend void internal::check_members(
      const Module&, const char*,
      std::initializer_list<std::pair<const char*, const Tensor*>>);

  struct Entry {
    std::string name;
    Tensor tensor;
    bool is_parameter;
  };

  // In Python, `a.weight = b.weight` registers the tensor. Here it cannot, so
  // the built-in layers check their members when they are run or listed.
  virtual void warn_if_reassigned() const {}

  void check_name(const std::string& name) const;
  std::vector<Entry> all_entries() const;  // With dotted names.
  NamedTensors distinct(bool parameters) const;
  void convert(const std::function<Tensor(const Tensor&)>& conversion);

  std::vector<Entry> entries_;
  std::vector<std::pair<std::string, std::unique_ptr<Module>>> children_;
  bool training_ = true;
};

// A module from one tensor to one tensor.
class Layer : public Module {
 public:
  virtual Tensor forward(const Tensor& input) const = 0;
  Tensor operator()(const Tensor& input) const { return forward(input); }
};

}  // namespace nn
}  // namespace tandem
