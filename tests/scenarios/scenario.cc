#include "tests/scenarios/scenario.h"

#include <string_view>

namespace tandem::test {

Tensor Stage::constant(const Literal& literal) const {
  return tensor(literal.values, literal.shape, {DType::kFloat32, device});
}

Tensor Stage::leaf(const Literal& literal) const {
  return constant(literal).requires_grad_();
}

void Stage::note(const std::string& name, const Tensor& tensor) {
  report[name] =
      tensor.defined() ? Value(tensor.to_vector<double>()) : Value("undefined");
}

void Stage::note_flag(const std::string& name, bool flag) {
  report[name] = flag ? "true" : "false";
}

void Stage::note_grad(const std::string& name, const Tensor& tensor) {
  note(name + ".grad", tensor.grad());
}

void Stage::note_backward(const std::string& name, const Tensor& loss) {
  try {
    loss.backward();
    report[name] = "ok";
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (message.find("a second time") != std::string_view::npos) {
      report[name] = "raises:freed";
    } else if (message.find("modified") != std::string_view::npos) {
      report[name] = "raises:modified";
    } else {
      throw;
    }
  }
}

}  // namespace tandem::test
