// Balances a pole with Proximal Policy Optimization (Schulman et al., 2017).
//
// It plays for a while, works out how much better than expected each action
// turned out, and makes the better ones likelier. Acting and updating are each
// one compiled function, with the sampling and the optimizer inside.
#include <chrono>
#include <iostream>
#include <numbers>
#include <utility>
#include <vector>

#include "demos/cart_pole.h"
#include "demos/support/loss_chart.h"
#include "demos/support/training_flags.h"
#include "demos/support/training_loop.h"
#include "tandem.h"

namespace tandem::demos {
namespace {

constexpr int64_t kCarts = 8;
constexpr int64_t kHorizon = 128;  // Steps of each cart in a round.
constexpr int64_t kPasses = 10;    // Over each round's steps.
constexpr int64_t kBatchSize = 64;
constexpr double kDiscount = 0.99;
constexpr double kLambda = 0.95;
constexpr double kClip = 0.2;
constexpr double kReward = 0.1;  // Scaled, so that values stay small.

nn::Sequential make_net(int64_t outputs, double last_gain) {
  const auto layer = [](int64_t in, int64_t out, double gain) {
    nn::Linear linear(in, out);
    nn::init::orthogonal_(linear.weight, gain);
    nn::init::zeros_(linear.bias);
    return linear;
  };
  nn::Sequential net;
  for (const int64_t in : {4, 64}) {
    net.append(layer(in, 64, std::numbers::sqrt2));
    net.append(nn::Tanh());
  }
  net.append(layer(64, outputs, last_gain));
  return net;
}

struct Agent : nn::Module {
  distributions::Categorical policy(const Tensor& states) const {
    return distributions::Categorical({.logits = actor(states)});
  }
  Tensor value(const Tensor& states) const {
    return critic(states).squeeze(-1);
  }

  nn::Sequential& actor = add_module("actor", make_net(2, 0.01));
  nn::Sequential& critic = add_module("critic", make_net(1, 1));
};

// Plays a round. Returns its states, its actions, their log-probabilities and
// advantages, and the values that the critic should have given.
template <class Act>
Tensors play(CartPoles& carts, const Agent& agent, Act& act, Device device) {
  const NoGradGuard no_grad;
  Tensors seen, done, next, fell, ended;
  for (int64_t t = 0; t < kHorizon; ++t) {
    seen.push_back(carts.observe().to(device));
    done.push_back(act(seen.back()));
    const CartPoles::Outcome outcome = carts.step(done.back());
    next.push_back(outcome.next);
    fell.push_back(outcome.fell);
    ended.push_back(outcome.ended);
  }

  // Generalized advantage estimation (Schulman et al., 2016). A fall is worth
  // nothing further, but an episode that was cut short could have gone on.
  const Tensor states = cat(seen), actions = cat(done);
  const Tensor values = agent.value(states);
  const Tensor later = agent.value(cat(next).to(device));
  const Tensor surprises =
      kReward + kDiscount * later * ~cat(fell).to(device) - values;
  const Tensors steps = surprises.split(kCarts);
  Tensors sums(kHorizon);
  Tensor sum = zeros({kCarts}, {.device = device});
  for (int64_t t = kHorizon - 1; t >= 0; --t) {
    sums[t] = sum = steps[t] + kDiscount * kLambda * sum * ~ended[t].to(device);
  }
  const Tensor advantages = cat(sums);
  return {states, actions, agent.policy(states).log_prob(actions),
          (advantages - advantages.mean()) / (advantages.std() + 1e-8),
          advantages + values};
}

void train(const TrainingFlags& flags) {
  manual_seed(flags.seed);
  CartPoles carts(kCarts);
  Agent agent;
  agent.to(flags.device);
  const Tensors parameters = agent.parameters();
  optim::Adam optimizer(parameters, {.lr = 5e-4, .eps = 1e-5});

  auto act = compile(
      [&](const Tensor& states) { return agent.policy(states).sample(); },
      {.enabled = flags.compiled});

  const auto learn = [&](const Tensors& batch) {
    const AutocastGuard autocast(flags.precision);
    const Tensor &states = batch[0], &actions = batch[1];
    const Tensor &old_log_probs = batch[2], &advantages = batch[3];
    // An action gains nothing more once its chance has changed by kClip.
    const distributions::Categorical policy = agent.policy(states);
    const Tensor ratio = (policy.log_prob(actions) - old_log_probs).exp();
    const Tensor clipped = ratio.clamp(1 - kClip, 1 + kClip);
    const Tensor policy_loss =
        -minimum(ratio * advantages, clipped * advantages).mean();
    const Tensor value_loss = nn::mse_loss(agent.value(states), batch[4]);
    const Tensor entropy = policy.entropy().mean();

    optimizer.zero_grad();
    (policy_loss + 0.5 * value_loss - 0.01 * entropy).backward();
    nn::utils::clip_grad_norm_(parameters, 0.5);
    optimizer.step();
    return Tensors{policy_loss.detach(), value_loss.detach(), entropy.detach()};
  };
  auto update = compile(learn, {.enabled = flags.compiled});

  TrainingLoop loop{
      .flags = flags,
      .columns = {"mean_return", "policy_loss", "value_loss", "entropy"},
      .shown = {"mean_return"},
      .unit = "steps",
      .stride = kCarts * kHorizon,
      .is_finished = [&] { return carts.is_solved(); }};
  loop.checkpoint.add("agent", agent);
  loop.checkpoint.add("optimizer", optimizer);
  loop.checkpoint.add("carts", carts);
  std::chrono::duration<double> updating{};
  int64_t updates = 0;
  const Metrics metrics = loop.run([&] {
    data::Batches batches(play(carts, agent, act, flags.device),
                          {.batch_size = kBatchSize, .shuffle = true});
    Tensors last;
    for (int64_t pass = 0; pass < kPasses; ++pass) {
      for (const Tensors& batch : batches) {
        const auto start = std::chrono::steady_clock::now();
        last = update(batch);
        updating += std::chrono::steady_clock::now() - start;
        ++updates;
      }
    }
    return std::vector{carts.mean_return(), last[0].item<double>(),
                       last[1].item<double>(), last[2].item<double>()};
  });

  std::cout << (carts.is_solved() ? "Solved" : "Not solved") << " after "
            << metrics.rows() * loop.stride << " steps\n";
  if (updates > 0) {
    std::cout << updates << " updates took " << updating.count() << " s, or "
              << 1e6 * updating.count() / updates << " µs each\n"
              << update.stats() << '\n';
  }
  save_safetensors(agent.actor.state_dict(), flags.out + "/model.safetensors");
  agent.to(Device::cpu());
  export_onnx(agent.actor, {carts.observe()}, flags.out + "/model.onnx");
  save_loss_chart({{"mean return", metrics.column("mean_return")}},
                  flags.out + "/returns.svg", loop.stride);
  std::cout << "Wrote model.onnx, returns.svg and more to " << flags.out
            << '\n';
}

}  // namespace
}  // namespace tandem::demos

int main(int argc, char** argv) {
  return tandem::demos::run_training_main(
      argc, argv, "Learns to balance a pole on a cart, with PPO.",
      {.out = "out/ppo",
       .input = tandem::demos::Input::kSimulator,
       .steps = 500'000,
       .checkpoint_every = 20'000},
      tandem::demos::train);
}
