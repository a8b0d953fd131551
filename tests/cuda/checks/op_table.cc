#include "tests/cuda/checks/op_table.h"

#include "tests/ops/checks.h"

namespace tandem::test {

std::vector<std::string> check_on_gpu(const Sample& sample) {
  std::vector<std::string> problems;
  const std::vector<Trial> trials = trials_of(sample);
  for (const Trial& trial : trials) {
    const auto run = [&](auto check, const Trial& subject) {
      std::string problem;
      try {
        problem = check(subject, Device::cuda());
      } catch (const DataError& error) {  // A rehearsal's values are wrong.
        problem = error.what();
      }
      if (!problem.empty()) {
        problems.push_back(subject.name + ": " + problem);
      }
    };
    for (auto check : {check_values, check_gradients, check_float32,
                       check_layouts, check_compiled}) {
      run(check, trial);
    }
    run(check_gradients, backward_of(trial));
    // The other cases differ in their loops, which are printed alike for all
    // types.
    if (&trial == &trials.front()) {
      run(check_float16, trial);
      run(check_bfloat16, trial);
    }
  }
  return problems;
}

}  // namespace tandem::test
