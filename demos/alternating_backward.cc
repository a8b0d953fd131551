// The programs of pytorch/pytorch#97745, in which compiling broke a second
// backward pass: first the generator's loss is differentiated, which frees its
// history, and then that of a discriminator that sees `fake.detach()`.
//
// Each runs eagerly, as one region, and as two regions with the detach inside
// the second. Each form is called twice: the first call makes the backward
// plans, and the second uses them. docs/alternating_backward.md explains why
// that works.
#include <algorithm>
#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "demos/support/cli.h"
#include "demos/support/device_flag.h"
#include "tandem.h"

namespace tandem::demos {
namespace {

struct Program {
  std::string name;
  std::function<Tensor(const Tensor&)> generator, discriminator;
  std::vector<Tensor> parameters;
  Tensor input, truth;

  std::pair<Tensor, Tensor> generator_loss() const {
    const Tensor fake = generator(input);
    return {fake, (fake - truth).abs().mean()};
  }

  Tensor discriminator_loss(const Tensor& fake) const {
    return discriminator(fake.detach()).mean();
  }

  void both_passes() const {
    const auto [fake, loss] = generator_loss();
    loss.backward();
    discriminator_loss(fake).backward();
  }

  // All the gradients in one vector. The parameters are left with none.
  Tensor take_gradients() const {
    std::vector<Tensor> gradients;
    for (const Tensor& parameter : parameters) {
      gradients.push_back(parameter.grad().flatten());
      parameter.set_grad(Tensor());
    }
    return cat(gradients);
  }
};

void compare(const Tensor& compiled, const Tensor& eager) {
  const auto difference = (compiled - eager).abs().amax().item<double>();
  if (!(difference <= 1e-6 * eager.abs().amax().item<double>())) {
    throw Error("the gradients differ from eager's by " +
                std::to_string(difference));
  }
  std::cout << "The gradients equal eager's (largest difference " << difference
            << ").\n";
}

void demonstrate(const Program& program) {
  program.both_passes();
  const Tensor eager = program.take_gradients();

  std::cout << "==== " << program.name << ", as one region\n";
  auto whole = compile([&] { program.both_passes(); });
  whole();
  compare(program.take_gradients(), eager);
  whole();  // This time both backward passes are spliced in.
  compare(program.take_gradients(), eager);
  std::cout << whole.explain() << '\n';

  std::cout << "==== " << program.name
            << ", as two regions; the second is shown\n";
  auto first = compile([&] { return program.generator_loss(); });
  auto second = compile(
      [&](const Tensor& fake) { return program.discriminator_loss(fake); });
  const auto alternate = [&] {
    const auto [fake, loss] = first();
    loss.backward();
    second(fake).backward();  // `fake` requires grad, and its history is freed.
    compare(program.take_gradients(), eager);
  };
  alternate();
  alternate();
  std::cout << second.explain() << '\n';
}

void run() {
  const Device device = device_from_flag();
  std::cout << "Running on " << describe(device) << "\n\n";
  cuda::set_settings({.deterministic = true});  // Runs are to be compared.
  manual_seed(0);
  const auto random = [&](const Shape& shape) {
    return rand(shape, {.device = device});
  };

  nn::Conv2d generator(3, 3, 3, {.padding = 1});
  nn::Conv2d discriminator(3, 3, 3, {.padding = 1});
  generator.to(device);
  discriminator.to(device);
  demonstrate({"Two convolutions",
               std::cref(generator),
               std::cref(discriminator),
               {generator.weight, generator.bias, discriminator.weight,
                discriminator.bias},
               random({1, 3, 32, 32}),
               random({1, 3, 32, 32})});

  const Tensor g = randn({32, 32}, {.device = device, .requires_grad = true});
  const Tensor d = randn({32, 32}, {.device = device, .requires_grad = true});
  demonstrate({"Two matmuls",
               [&](const Tensor& x) { return g.matmul(x); },
               [&](const Tensor& x) { return d.matmul(x); },
               {g, d},
               random({32, 32}),
               random({32, 32})});
}

}  // namespace
}  // namespace tandem::demos

int main(int argc, char** argv) {
  return tandem::demos::run_main(
      argc, argv, "Shows alternating backward passes through compiled regions.",
      tandem::demos::run);
}
