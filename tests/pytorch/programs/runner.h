// Runs a model for check_training() of models.py:
//
//   PROGRAM NAME eager|compiled FOLDER
//
// It reads weights.safetensors and inputs.safetensors from the folder, and
// writes results.safetensors and trained.safetensors there.
#pragma once

#include <functional>
#include <iostream>
#include <map>
#include <string>

#include "tandem.h"

namespace tandem::test {

inline constexpr int64_t kSteps = 10;

inline void descend(optim::Optimizer& optimizer, const Tensor& loss) {
  optimizer.zero_grad();
  loss.backward();
  optimizer.step();
}

struct Check {
  // Returns `work`'s result, and notes the breaks.
  Tensor run(const std::function<Tensor()>& work) {
    Tensor result = compiled ? runner(work) : work();
    results["breaks"] = full({}, runner.stats().graph_breaks);
    return result;
  }

  void finish(const nn::Module& model) const {
    save_safetensors(results, folder + "/results.safetensors");
    save_safetensors(model.state_dict(), folder + "/trained.safetensors");
  }

  bool compiled;
  std::string folder;
  StateDict weights = load_safetensors(folder + "/weights.safetensors");
  StateDict inputs = load_safetensors(folder + "/inputs.safetensors");
  StateDict results;
  Compiled<Tensor (*)(const std::function<Tensor()>&)> runner{
      [](const std::function<Tensor()>& work) { return work(); }};
};

template <class Model>
void train(Check& check) {
  Model model;
  model.load_state_dict(check.weights);
  Tensors losses;
  for (int64_t i = 0; i < kSteps; ++i) {
    const StateDict batch = strip_prefix(check.inputs, std::to_string(i) + ".");
    losses.push_back(check.run([&] { return model.step(batch); }));
  }
  check.results["losses"] = stack(losses);
  check.finish(model);
}

inline int run_model(int argc, char** argv,
                     const std::map<std::string, void (*)(Check&)>& models) {
  if (argc != 4 || !models.contains(argv[1])) {
    std::cerr << "usage: " << argv[0] << " NAME eager|compiled FOLDER\n";
    return 1;
  }
  Check check{std::string(argv[2]) == "compiled", argv[3]};
  models.at(argv[1])(check);
  return 0;
}

}  // namespace tandem::test
