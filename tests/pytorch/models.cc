// Tandem's half of models.py: the same four models, ported line by line.
#include <cmath>
#include <numbers>
#include <string>

#include "demos/gpt_model.h"
#include "demos/resnet.h"
#include "tandem.h"
#include "tests/pytorch/programs/runner.h"

namespace tandem::test {
namespace {

struct UNet : nn::Module {
  static constexpr nn::ConvOptions kHalving{.stride = 2, .padding = 1};
  nn::Conv2d& down1 = add_module("down1", nn::Conv2d(3, 16, 4, kHalving));
  nn::Sequential& down2 = add_module(
      "down2",
      nn::Sequential(
          nn::LeakyReLU(0.2),
          nn::Conv2d(16, 32, 4, {.stride = 2, .padding = 1, .bias = false}),
          nn::InstanceNorm2d(32)));
  nn::Sequential& up2 = add_module(
      "up2",
      nn::Sequential(nn::ReLU(),
                     nn::ConvTranspose2d(
                         32, 16, 4, {.stride = 2, .padding = 1, .bias = false}),
                     nn::BatchNorm2d(16)));
  nn::Sequential& up1 = add_module(
      "up1",
      nn::Sequential(nn::ReLU(),
                     nn::Upsample({.scale_factor = 2,
                                   .mode = nn::InterpolateMode::kBilinear}),
                     nn::ReflectionPad2d(1), nn::Conv2d(32, 3, 3), nn::Tanh()));

  Tensor forward(const Tensor& x) {
    const Tensor skip = down1(x);
    return up1(cat({skip, up2(down2(skip))}, 1));
  }
};

struct Pix2Pix : nn::Module {
  UNet& generator = add_module("generator", UNet());
  nn::Sequential& critic = add_module(
      "critic",
      nn::Sequential(nn::SpectralNorm(nn::Conv2d(6, 16, 4, UNet::kHalving)),
                     nn::LeakyReLU(0.2), nn::Conv2d(16, 32, 4, UNet::kHalving),
                     nn::GroupNorm(4, 32), nn::PReLU(),
                     nn::Conv2d(32, 1, 4, {.padding = 1})));
  optim::Adam g_optimizer{generator.parameters(),
                          {.lr = 2e-4, .betas = {0.5, 0.999}}};
  optim::RMSprop c_optimizer{critic.parameters(), {.lr = 2e-4}};

  Tensor step(const StateDict& batch) {
    const Tensor a = batch.at("a"), b = batch.at("b");
    const auto judged = [&](const Tensor& image, double label) {
      const Tensor scores = critic(cat({a, image}, 1));
      return nn::binary_cross_entropy_with_logits(scores,
                                                  full_like(scores, label));
    };
    const Tensor fake = generator.forward(a);
    c_optimizer.zero_grad();
    const Tensor fake_loss = judged(fake.detach(), 0);
    const Tensor c_loss = (fake_loss + judged(b, 1)) / 2;
    c_loss.backward();
    c_optimizer.step();
    g_optimizer.zero_grad();
    const Tensor g_loss = judged(fake, 1) + 100 * nn::l1_loss(fake, b);
    g_loss.backward();
    g_optimizer.step();
    return stack({c_loss, g_loss});
  }
};

nn::Sequential mlp(int64_t inputs, int64_t outputs) {
  return nn::Sequential(nn::Linear(inputs, 64), nn::ReLU(), nn::Linear(64, 64),
                        nn::SiLU(), nn::Linear(64, outputs));
}

struct TwinQ : nn::Module {
  nn::Sequential& q1 = add_module("q1", mlp(11, 1));
  nn::Sequential& q2 = add_module("q2", mlp(11, 1));

  Tensor forward(const Tensor& state, const Tensor& action) {
    const Tensor x = cat({state, action}, 1);
    return cat({q1(x), q2(x)}, 1);
  }
};

struct Sac : nn::Module {
  nn::Sequential& actor = add_module("actor", mlp(8, 6));
  TwinQ& critic = add_module("critic", TwinQ());
  TwinQ& target = add_module("target", TwinQ());
  Tensor log_alpha = add_parameter("log_alpha", zeros({}));
  optim::Adam actor_optimizer{actor.parameters(), {.lr = 3e-3}};
  optim::Adam critic_optimizer{critic.parameters(), {.lr = 3e-3}};
  optim::Adam alpha_optimizer{{log_alpha}, {.lr = 1e-2}};

  std::pair<Tensor, Tensor> act(const Tensor& state, const Tensor& noise) {
    const Tensors halves = actor(state).chunk(2, -1);
    const Tensor log_std = halves[1].clamp(-0.1, 2);
    const Tensor action = (halves[0] + log_std.exp() * noise).tanh();
    const Tensor log_p = -noise.pow(2) / 2 - log_std -
                         std::log(2 * std::numbers::pi) / 2 -
                         (1 - action.pow(2) + 1e-3).log();
    return {action, log_p.sum(-1, true)};
  }

  Tensor step(const StateDict& batch) {
    const Tensor state = batch.at("state"), alpha = log_alpha.exp().detach();
    Tensor goal;
    {
      const NoGradGuard no_grad;
      const auto [action, log_p] = act(batch.at("next"), batch.at("noise")[0]);
      const Tensor value =
          target.forward(batch.at("next"), action).min(1, true).values -
          alpha * log_p;
      goal = batch.at("reward") + 0.99 * where(batch.at("done"), 0, value);
    }
    const Tensor q_loss = nn::huber_loss(
        critic.forward(state, batch.at("action")), goal.expand({-1, 2}));
    descend(critic_optimizer, q_loss);
    const auto [action, log_p] = act(state, batch.at("noise")[1]);
    const Tensors q = critic.forward(state, action).split(1, 1);
    const Tensor actor_loss = (alpha * log_p - minimum(q[0], q[1])).mean();
    descend(actor_optimizer, actor_loss);
    const Tensor alpha_loss = -(log_alpha.exp() * (log_p.detach() - 3)).mean();
    descend(alpha_optimizer, alpha_loss);
    optim::update_moving_average(target, critic, 0.9);
    return stack({q_loss, actor_loss, alpha_loss});
  }
};

struct GptRun : demos::Gpt {
  GptRun() : Gpt(/*depth=*/2) {
    Tensors matrices, vectors;
    for (const Tensor& parameter : parameters()) {
      (parameter.dim() > 1 ? matrices : vectors).push_back(parameter);
    }
    optimizer.emplace(matrices,
                      optim::AdamWOptions{.lr = 1e-2, .weight_decay = 0.1});
    optimizer->add_param_group({.params = vectors, .weight_decay = 0});
    schedule.emplace(*optimizer, 3, kSteps);
  }

  std::optional<optim::AdamW> optimizer;
  std::optional<optim::WarmupCosineLR> schedule;

  Tensor step(const StateDict& batch) {
    const Tensor text = batch.at("text");
    const Tensor logits = forward(text.index({Slice(), Slice({}, -1)}));
    const Tensor loss =
        nn::cross_entropy(logits.flatten(0, 1), text.slice(1, 1).flatten());
    optimizer->zero_grad();
    loss.backward();
    const Tensor gradient_norm = nn::utils::clip_grad_norm_(parameters(), 1);
    optimizer->step();
    schedule->step();
    return stack({loss, gradient_norm});
  }
};

// What each ReLU gets in training, in order. It takes a model of its own, since
// batch norm's statistics change.
Tensors relu_inputs(const StateDict& weights, const Tensor& images) {
  demos::ResNet18 model;
  model.load_state_dict(weights);
  model.to(images.dtype());
  Tensors inputs;
  const auto relu = [&](const Tensor& x) {
    return inputs.emplace_back(x).relu();
  };
  Tensor x = nn::max_pool2d(relu(model.bn1(model.conv1(images))), 3,
                            {.stride = 2, .padding = 1});
  for (nn::Sequential* stage :
       {&model.layer1, &model.layer2, &model.layer3, &model.layer4}) {
    for (size_t i = 0; i < stage->size(); ++i) {
      const auto& block = dynamic_cast<demos::ResidualBlock&>((*stage)[i]);
      const Tensor change =
          block.bn2(block.conv2(relu(block.bn1(block.conv1(x)))));
      x = relu(change + block.downsample(x));
    }
  }
  return inputs;
}

void step_resnet(Check& check) {
  demos::ResNet18 model;
  model.load_state_dict(check.weights);
  const Tensor images = check.inputs.at("images");
  model.to(images.dtype());
  optim::SGD optimizer(model.parameters(), {.lr = 0.01});
  model.eval();
  check.results["eval_logits"] = check.run([&] { return model(images); });
  model.train();
  check.results["train_logits"] = check.run([&] {
    Tensor logits = model(images);
    nn::cross_entropy(logits, check.inputs.at("labels")).backward();
    optimizer.step();
    return logits;
  });
  for (const auto& [name, parameter] : model.named_parameters()) {
    check.results["grad." + name] = parameter.grad();
  }
  int number = 0;
  for (const Tensor& input : relu_inputs(check.weights, images)) {
    check.results["relu." + std::to_string(number++)] = input;
  }
  check.finish(model);
}

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) {
  using namespace tandem::test;  // NOLINT(google-build-using-namespace)
  return run_model(argc, argv,
                   {{"pix2pix", train<Pix2Pix>},
                    {"sac", train<Sac>},
                    {"gpt", train<GptRun>},
                    {"resnet18", step_resnet}});
}
