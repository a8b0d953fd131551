// A scenario is a short program in which a compiled region must behave as eager
// code does. It reports named values, which check.h compares with PyTorch's.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "tandem.h"
#include "tests/scenarios/wrapper.h"

namespace tandem::test {

using Numbers = std::vector<double>;

// A tensor's elements, or a word such as "undefined", "true" or "raises:freed".
using Value = std::variant<Numbers, std::string>;
using Report = std::map<std::string, Value>;

// What a scenario runs on and reports to. All of its data is float32.
class Stage {
 public:
  Stage(Mode mode, Device device) : wrap(mode), device(device) {}

  struct Literal {
    Numbers values;
    Shape shape;
  };

  Tensor constant(const Literal& literal) const;
  Tensor leaf(const Literal& literal) const;

  // Moves a layer to the device, and gives it this weight and a bias of 1/8.
  template <class Layer>
  Layer holding(Layer layer, const Literal& weight) const {
    layer.to(device);
    const NoGradGuard no_grad;
    layer.weight.copy_(constant(weight).reshape(layer.weight.shape()));
    if (layer.bias.defined()) {
      layer.bias.fill_(0.125);
    }
    return layer;
  }

  // Each takes a snapshot, so later writes do not change the report.
  void note(const std::string& name, const Tensor& tensor);
  void note_flag(const std::string& name, bool flag);
  void note_grad(const std::string& name, const Tensor& tensor);

  // Reports "ok", or the kind of error that a backward pass from `loss` raises.
  void note_backward(const std::string& name, const Tensor& loss);

  Wrapper wrap;
  const Device device;
  Report report;
};

inline const Stage::Literal kA{{0.5, -1, 2}, {3}};
inline const Stage::Literal kB{{1.5, 0.25, -0.75}, {3}};
inline const Stage::Literal kC{{2, -0.5, 1}, {3}};
inline const Stage::Literal kX{{1, 2, -1, 0.5}, {2, 2}};
inline const Stage::Literal kT{{0, 1, 1, -1}, {2, 2}};
inline const Stage::Literal kG{{0.5, -0.25, 0.75, 1}, {2, 2}};
inline const Stage::Literal kD{{0.25, 0.5, -0.5, 1.5}, {2, 2}};

struct Scenario {
  std::string name;
  void (*run)(Stage& stage);
};

std::vector<Scenario> scenarios_of_passes();
std::vector<Scenario> scenarios_of_state();

// What PyTorch's eager mode reports, by scenario.
const std::map<std::string, Report>& pytorch_reports();

}  // namespace tandem::test
