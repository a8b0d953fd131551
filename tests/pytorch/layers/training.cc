// Optimizers and schedules, each beside its spelling in PyTorch. `training
// FILE` prints a line for each pair: those spellings, and after each step the
// two groups' rates and parameters. Every third step, it starts anew from a
// checkpoint in FILE. `training FILE FOLDER` starts at step 9, from the N.pt
// that PyTorch has saved there for line N.
#include <functional>
#include <iomanip>
#include <iostream>
#include <string>

#include "tandem.h"

namespace tandem::optim {
namespace {

const char* pytorchs_folder = nullptr;
int lines = 0;

template <class O, class Options, class Make>
void run(const char* file, const char* optimizer_name, const Options& options,
         const char* schedule_name, const Make& make) {
  const Tensors parameters{tensor(1.0, {DType::kFloat64}).requires_grad_(),
                           tensor(-2.0, {DType::kFloat64}).requires_grad_()};
  std::cout << std::setprecision(17) << optimizer_name << '\t' << schedule_name;
  const int first = pytorchs_folder != nullptr ? 9 : 0;
  for (int step = first; step < 21;) {
    O optimizer({parameters[0]}, step == 0 ? options : Options());
    optimizer.add_param_group({.params = {parameters[1]}, .lr = 0.3});
    auto schedule = make(optimizer);
    Checkpoint checkpoint;
    checkpoint.add("optimizer", optimizer);
    checkpoint.add("schedule", schedule);
    if (step > first) {
      checkpoint.load(file);
    } else if (step > 0) {
      const StateDict saved = load_weights(std::string(pytorchs_folder) + "/" +
                                           std::to_string(lines++) + ".pt");
      optimizer.load_state_dict(strip_prefix(saved, "optimizer."));
      schedule.load_state_dict(strip_prefix(saved, "schedule."));
      for (const int group : {0, 1}) {
        parameters[group].detach().copy_(saved.at("parameters")[group]);
      }
    }
    for (const int stop = step + 3; step < stop; ++step) {
      optimizer.zero_grad();
      const Tensor loss = (stack(parameters) * (1 + step % 4)).sin().sum();
      loss.backward();
      optimizer.step();
      if constexpr (std::is_same_v<decltype(schedule), ReduceLROnPlateau>) {
        schedule.step(loss);
      } else {
        schedule.step();
      }
      for (const int group : {0, 1}) {
        std::cout << '\t' << optimizer.lr(group) << '\t'
                  << parameters[group].item<double>();
      }
    }
    checkpoint.save(file);
  }
  std::cout << '\n';
}

void run_all(const char* file) {
  using Make = std::function<LRScheduler(Optimizer&)>;
  const Make decay = [](Optimizer& o) { return ExponentialLR(o, 0.9); };
  const char* decay_name = "ExponentialLR(o, 0.9)";
  run<Adagrad>(file, "Adagrad(p)", AdagradOptions{}, decay_name, decay);
  run<Adagrad>(file, "Adagrad(p, 0.1, 0.2, 0.3, 0.4, 1e-3)",
               AdagradOptions{0.1, 0.2, 0.3, 0.4, 1e-3}, decay_name, decay);
  run<Adadelta>(file, "Adadelta(p)", AdadeltaOptions{}, decay_name, decay);
  run<Adadelta>(file, "Adadelta(p, 0.5, 0.8, 1e-2, 0.1)",
                AdadeltaOptions{0.5, 0.8, 1e-2, 0.1}, decay_name, decay);
  run<Adam>(file, "Adam(p, 0.1, (0.8, 0.5), amsgrad=True)",
            AdamOptions{.lr = 0.1, .betas = {0.8, 0.5}, .amsgrad = true},
            decay_name, decay);
  run<AdamW>(file, "AdamW(p, 0.1, (0.8, 0.5), amsgrad=True)",
             AdamWOptions{.lr = 0.1, .betas = {0.8, 0.5}, .amsgrad = true},
             decay_name, decay);
  run<SGD>(file, "SGD(p, 0.1, 0.5, weight_decay=0.1, nesterov=True)",
           SGDOptions{0.1, 0.5, 0.1, true}, decay_name, decay);
  run<RMSprop>(file, "RMSprop(p, 0.1, 0.5, 0.1, 0.2, 0.3, True)",
               RMSpropOptions{0.1, 0.5, 0.1, 0.2, 0.3, true}, decay_name,
               decay);

  const Make cycle = [](Optimizer& o) { return OneCycleLR(o, 0.1, 21); };
  run<Adam>(file, "Adam(p)", AdamOptions{}, "OneCycleLR(o, 0.1, 21)", cycle);
  run<RMSprop>(file, "RMSprop(p)", RMSpropOptions{}, "OneCycleLR(o, 0.1, 21)",
               cycle);
  const auto with_sgd = [&](const char* name, const Make& make) {
    run<SGD>(file, "SGD(p, 0.1)", SGDOptions{0.1}, name, make);
  };
  with_sgd("OneCycleLR(o, 0.1, 21)", cycle);
  with_sgd(
      "OneCycleLR(o, 0.1, 22, pct_start=0.2, anneal_strategy='linear', "
      "three_phase=True)",
      [](Optimizer& o) {
        return OneCycleLR(o, 0.1, 22,
                          {.pct_start = 0.2,
                           .anneal_strategy = AnnealStrategy::kLinear,
                           .three_phase = true});
      });
  with_sgd("MultiStepLR(o, [7, 0, 3, 7], 0.5)",
           [](Optimizer& o) { return MultiStepLR(o, {7, 0, 3, 7}, {0.5}); });
  with_sgd("ConstantLR(o)", [](Optimizer& o) { return ConstantLR(o); });
  with_sgd("CosineAnnealingLR(o, 5, 0.01)",
           [](Optimizer& o) { return CosineAnnealingLR(o, 5, {0.01}); });
  with_sgd(
      "SequentialLR(o, [LinearLR(o, 0.1), CosineAnnealingLR(o, 9, 0.01), "
      "StepLR(o, 2)], [4, 15])",
      [](Optimizer& o) {
        return SequentialLR(
            o,
            {LinearLR(o, {0.1}), CosineAnnealingLR(o, 9, {0.01}), StepLR(o, 2)},
            {4, 15});
      });
  for (const auto& [name, options] :
       {std::pair{
            "ReduceLROnPlateau(o, 'min', 0.5, 1, cooldown=2, min_lr=0.03)",
            ReduceLROnPlateauOptions{
                .factor = 0.5, .patience = 1, .cooldown = 2, .min_lr = 0.03}},
        std::pair{"ReduceLROnPlateau(o, 'max', 0.2, 2, 0.1, 'abs')",
                  ReduceLROnPlateauOptions{PlateauMode::kMax, 0.2, 2, 0.1,
                                           ThresholdMode::kAbs}}}) {
    run<SGD>(file, "SGD(p, 0.1)", SGDOptions{0.1}, name,
             [&](Optimizer& o) { return ReduceLROnPlateau(o, options); });
  }
}

}  // namespace
}  // namespace tandem::optim

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3) {
    std::cerr << "usage: training FILE [FOLDER]\n";
    return 1;
  }
  tandem::optim::pytorchs_folder = argv[2];
  tandem::optim::run_all(argv[1]);
}
