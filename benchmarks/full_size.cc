#include "benchmarks/full_size.h"

#include <memory>
#include <utility>

#include "benchmarks/blocks.h"
#include "benchmarks/gpt.h"
#include "benchmarks/learner.h"
#include "benchmarks/models.h"
#include "benchmarks/real_size.h"
#include "tandem.h"

namespace tandem::benchmarks {
namespace {

Step short_gpt2(Device device) {
  return train_gpt(device, {.batch = 4,
                            .length = 64,
                            .width = 768,
                            .heads = 12,
                            .layers = 12,
                            .vocabulary = 50257});
}

// ViT-S/16, with the mean of the tokens in place of a class token.
struct Vit : nn::Layer {
  static constexpr int64_t kSide = 224, kPatch = 16, kWidth = 384;
  static constexpr int64_t kTokens = kSide / kPatch * (kSide / kPatch);
  static constexpr int64_t kClasses = 1000;

  Tensor forward(const Tensor& images) const override {
    const Tensor tokens = patches(images).flatten(2).transpose(1, 2);
    return head(body(tokens + places.weight).mean(1));
  }

  nn::Conv2d& patches =
      add_module("patches", nn::Conv2d(3, kWidth, kPatch, {.stride = kPatch}));
  nn::Embedding& places = add_module("places", nn::Embedding(kTokens, kWidth));
  nn::Sequential& body = add_module("body", make_encoder(kWidth, 6, 12));
  nn::Linear& head = add_module("head", nn::Linear(kWidth, kClasses));
};

Step vit(Device device) {
  constexpr int64_t kBatch = 4;
  return
      [model = learner(device, nn::Sequential(Vit())),
       images = rand({kBatch, 3, Vit::kSide, Vit::kSide}, {.device = device}),
       labels = randint(0, Vit::kClasses, {kBatch}, {.device = device})] {
        return Tensors{model->descend(
            [&] { return nn::cross_entropy(model->net(images), labels); })};
      };
}

Step short_resnet50(Device device) {
  return classify(device, make_resnet50_body(), kResnet50Features,
                  {4, 3, 224, 224});
}

Step short_dcgan64(Device device) { return dcgan64(device, /*batch=*/32); }

nn::Conv2d padded(int64_t in, int64_t out, int64_t stride = 1) {
  return nn::Conv2d(in, out, 3, {.stride = stride, .padding = 1});
}

Residual denoising_block(int64_t in, int64_t out) {
  return Residual(
      nn::Sequential(nn::GroupNorm(32, in), nn::SiLU(), padded(in, out),
                     nn::GroupNorm(32, out), nn::SiLU(), nn::Dropout(0.1),
                     padded(out, out)),
      in == out ? nn::Sequential() : nn::Sequential(nn::Conv2d(in, out, 1)));
}

// A diffusion model's denoiser in two levels, with a skip connection.
struct Unet : nn::Layer {
  static constexpr int64_t kWidth = 128;

  Tensor forward(const Tensor& x) const override {
    const Tensor skip = enter(x);
    return leave(cat({below(skip), skip}, 1));
  }

  nn::Sequential& enter = add_module(
      "enter",
      nn::Sequential(padded(3, kWidth), denoising_block(kWidth, kWidth)));
  nn::Sequential& below = add_module(
      "below", nn::Sequential(padded(kWidth, kWidth, 2),
                              denoising_block(kWidth, 2 * kWidth),
                              denoising_block(2 * kWidth, 2 * kWidth),
                              nn::Upsample({.scale_factor = 2})));
  nn::Sequential& leave =
      add_module("leave", nn::Sequential(denoising_block(3 * kWidth, kWidth),
                                         nn::GroupNorm(32, kWidth), nn::SiLU(),
                                         padded(kWidth, 3)));
};

Step unet(Device device) {
  return [model = learner(device, nn::Sequential(Unet())),
          images = rand({8, 3, 32, 32}, {.device = device})] {
    return Tensors{model->descend([&] {
      const Tensor noise = randn_like(images);
      return nn::mse_loss(model->net(0.8 * images + 0.6 * noise), noise);
    })};
  };
}

// Soft actor-critic at its paper's sizes: twin critics, their targets, and a
// squashed normal policy.
class Sac {
 public:
  explicit Sac(Device device)
      : actor_(learner(device, mlp(kStates, 2 * kActions))),
        critics_(learner(device, twins())),
        targets_(twins()),
        states_(rand({kBatch, kStates}, {.device = device})),
        following_(rand_like(states_)),
        actions_(rand({kBatch, kActions}, {.device = device})),
        rewards_(rand({kBatch, 1}, {.device = device})) {
    targets_.to(device);
  }

  Tensors step() {
    const Tensor critic_loss = critics_->descend([&] {
      const Tensor goal = goal_of_critics();
      const auto [first, second] = judge(critics_->net, states_, actions_);
      const Tensor first_loss = nn::mse_loss(first, goal);
      return first_loss + nn::mse_loss(second, goal);
    });
    critics_->net.requires_grad_(false);
    const Tensor actor_loss =
        actor_->descend([&] { return -value(critics_->net, states_).mean(); });
    critics_->net.requires_grad_(true);
    optim::update_moving_average(targets_, critics_->net, 0.995);
    return {critic_loss, actor_loss};
  }

 private:
  static constexpr int64_t kBatch = 256, kWidth = 256;
  static constexpr int64_t kStates = 17, kActions = 6;

  static nn::Sequential mlp(int64_t in, int64_t out) {
    return nn::Sequential(nn::Linear(in, kWidth), nn::ReLU(),
                          nn::Linear(kWidth, kWidth), nn::ReLU(),
                          nn::Linear(kWidth, out));
  }

  // A list of two networks, which is never run as a whole.
  static nn::Sequential twins() {
    return nn::Sequential(mlp(kStates + kActions, 1),
                          mlp(kStates + kActions, 1));
  }

  static std::pair<Tensor, Tensor> judge(const nn::Sequential& pair,
                                         const Tensor& seen,
                                         const Tensor& action) {
    const Tensor both = cat({seen, action}, 1);
    return {pair.forward_slice(both, 0, 1), pair.forward_slice(both, 1, 2)};
  }

  Tensor value(const nn::Sequential& pair, const Tensor& seen) const {
    const Tensors parts = actor_->net(seen).chunk(2, 1);
    const Tensor noise = randn_like(parts[0]);
    const Tensor action =
        (parts[0] + parts[1].clamp(-5, 2).exp() * noise).tanh();
    const Tensor log_prob = (-0.5 * noise.square() - parts[1].clamp(-5, 2) -
                             (1 - action.square() + 1e-6).log())
                                .sum(1, true);
    const auto [first, second] = judge(pair, seen, action);
    return minimum(first, second) - 0.2 * log_prob;
  }

  Tensor goal_of_critics() const {
    const NoGradGuard no_grad;
    return rewards_ + 0.99 * value(targets_, following_);
  }

  std::shared_ptr<Learner> actor_, critics_;
  nn::Sequential targets_;
  Tensor states_, following_, actions_, rewards_;
};

Step sac(Device device) {
  return [agent = std::make_shared<Sac>(device)] { return agent->step(); };
}

}  // namespace

std::vector<Workload> full_size_workloads() {
  return {
      {"gpt2", short_gpt2},       {"vit", vit},   {"resnet50", short_resnet50},
      {"dcgan64", short_dcgan64}, {"unet", unet}, {"sac", sac}};
}

}  // namespace tandem::benchmarks
