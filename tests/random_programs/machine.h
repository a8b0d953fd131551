// Executes statements, and notes everything that a program could observe.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "tandem.h"
#include "tests/random_programs/program.h"

namespace tandem::test {

struct Observation {
  std::string text;  // An error, or a tensor's properties.
  std::vector<double> values;
};

class Machine {
 public:
  // Optimizers are recorded even in eager programs. Those of a `reference` are
  // not, and run each op at once.
  explicit Machine(const Program& program, bool reference = false);

  // Throws what the statement throws.
  void execute(uint64_t statement);

  void note(std::string text) { observations_.push_back({std::move(text)}); }

  // Every variable, parameter, gradient and average of an optimizer.
  Tensors tensors() const;
  std::array<optim::Optimizer*, 2> optimizers() { return {&sgd_, &adam_}; }

  // Notes every variable and gradient, and the state of the random stream.
  std::vector<Observation> finish() &&;

 private:
  // Choices of structure come from the statement, and of numbers from the data.
  int64_t choose(int64_t count) {
    return static_cast<int64_t>(choices_() % count);
  }
  bool one_in(int64_t count) { return choose(count) == 0; }
  int64_t choose_dim(const Tensor& x) {
    return choose(std::max<int64_t>(x.dim(), 1));
  }
  double number();

  Tensor fresh(const Shape& shape, bool requires_grad);
  Tensor pick();
  template <class Suits>
  Tensor pick(Suits suits);
  Tensor pick_partner(const Tensor& x);
  Tensor pick_differentiable();
  void define(Tensor value);
  void observe(const std::string& name, const Tensor& tensor);

  Tensor indices_for(int64_t size);
  Tensor source();
  Tensor unary();
  Tensor binary();
  Tensor reduction();
  Tensor routine();
  Tensor view();
  Tensor copy();
  Tensor recomputed();
  void write();
  void write_by_index(const Tensor& target);
  void backward();
  void gradients();
  void optimize();
  void bookkeeping();

  bool reference_;
  uint64_t pattern_seed_;
  std::minstd_rand choices_;
  std::minstd_rand data_;
  std::vector<Tensor> variables_;
  std::vector<Tensor> parameters_;
  optim::SGD sgd_;
  optim::Adam adam_;
  std::vector<Observation> observations_;
};

}  // namespace tandem::test
