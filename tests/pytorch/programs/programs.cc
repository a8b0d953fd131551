// The five programs of check.py, ported line by line.
#include <cmath>

#include "tandem.h"
#include "tests/pytorch/programs/runner.h"

namespace tandem::test {
namespace {

struct ModulatedConv : nn::Module {
  ModulatedConv(int64_t inputs, int64_t outputs)
      : weight(add_parameter("weight", randn({1, outputs, inputs, 3, 3}))),
        affine(add_module("affine", nn::Linear(16, inputs))) {}

  Tensor forward(Tensor x, const Tensor& style, const Tensor& noise) const {
    const auto [n, c, h, w] = x.sizes<4>();
    Tensor filter = weight * (affine(style) + 1).view({n, 1, c, 1, 1});
    filter = filter * rsqrt(filter.pow(2).sum({2, 3, 4}, true) + 1e-8);
    x = nn::conv2d(x.reshape({1, n * c, h, w}), filter.view({-1, c, 3, 3}), {},
                   {.padding = 1, .groups = n});
    return nn::leaky_relu(x.view({n, -1, h, w}) + strength * noise, 0.2);
  }

  Tensor weight, strength = add_parameter("strength", full({1}, 0.1));
  nn::Linear& affine;
};

struct Synthesis : nn::Module {
  Tensor start = add_parameter("start", randn({1, 8, 4, 4}));
  nn::Sequential& mapping = add_module(
      "mapping", nn::Sequential(nn::Linear(16, 16), nn::LeakyReLU(0.2),
                                nn::Linear(16, 16)));
  ModulatedConv& low = add_module("low", ModulatedConv(8, 8));
  ModulatedConv& high = add_module("high", ModulatedConv(8, 6));
  nn::Conv2d& rgb = add_module("rgb", nn::Conv2d(6, 3, 1));

  Tensor forward(const Tensor& z, const Tensor& noise) const {
    const Tensor style = mapping(z * rsqrt(z.square().mean(1, true) + 1e-8));
    Tensor x =
        low.forward(start.repeat({z.size(0), 1, 1, 1}), style,
                    noise.index({kEllipsis, Slice({}, 4), Slice({}, 4)}));
    x = nn::interpolate(
        x, {.scale_factor = 2, .mode = nn::InterpolateMode::kBilinear});
    return rgb(high.forward(x, style, noise));
  }
};

struct Critic : nn::Module {
  nn::Conv2d& conv =
      add_module("conv", nn::Conv2d(3, 8, 3, {.stride = 2, .padding = 1}));
  nn::Sequential& head = add_module(
      "head",
      nn::Sequential(nn::Conv2d(9, 8, 3, {.padding = nn::kSamePadding}),
                     nn::LeakyReLU(0.2), nn::Flatten(), nn::Linear(128, 1)));

  Tensor forward(const Tensor& x, const Tensor& theta) const {
    return score(
        nn::grid_sample(x, nn::affine_grid(theta, x.shape()),
                        {.padding_mode = nn::GridPadding::kReflection}));
  }

  Tensor score(Tensor x) const {
    x = nn::leaky_relu(conv(x), 0.2);
    const Tensor spread = sqrt(x.var(0, {.correction = 0}) + 1e-8).mean();
    return head(cat({x, spread.expand({x.size(0), 1, 4, 4})}, 1));
  }
};

struct StyleGan2 : nn::Module {
  Synthesis& generator = add_module("generator", Synthesis());
  Critic& critic = add_module("critic", Critic());
  optim::Adam g_optimizer{generator.parameters(),
                          {.lr = 2e-3, .betas = {0, 0.99}}};
  optim::Adam c_optimizer{critic.parameters(),
                          {.lr = 2e-3, .betas = {0, 0.99}}};

  Tensor step(const StateDict& batch) {
    const Tensor theta = eye(2, 3) + 0.1 * batch.at("warp");
    const Tensor fake = generator.forward(batch.at("z"), batch.at("noise"));
    Tensor c_loss = nn::softplus(critic.forward(fake.detach(), theta)).mean();
    c_loss =
        c_loss + nn::softplus(-critic.forward(batch.at("real"), theta)).mean();
    descend(c_optimizer, c_loss);
    const Tensor real = batch.at("real").clone().requires_grad_();
    const Tensor scores = critic.score(real);
    const Tensor slope =
        grad({scores.sum()}, {real}, {.create_graph = true})[0];
    const Tensor r1 = slope.pow(2).reshape({4, -1}).sum(1).mean();
    descend(c_optimizer, 5 * r1);
    const Tensor g_loss = nn::softplus(-critic.forward(fake, theta)).mean();
    descend(g_optimizer, g_loss);
    return stack({c_loss, r1, g_loss});
  }
};

struct Diffusion : nn::Module {
  Tensor all_kept =
      add_buffer("kept", cumprod(1 - linspace(1e-4, 0.02, 100), 0));
  nn::Sequential& time = add_module(
      "time",
      nn::Sequential(nn::Linear(8, 16), nn::GELU(), nn::Linear(16, 32)));
  nn::Sequential& down =
      add_module("down", nn::Sequential(nn::PixelUnshuffle(2),
                                        nn::Conv2d(12, 16, 3, {.padding = 1})));
  nn::RMSNorm& norm = add_module("norm", nn::RMSNorm(16));
  nn::Conv2d& qkv = add_module("qkv", nn::Conv2d(16, 48, 1, {.bias = false}));
  nn::Sequential& up =
      add_module("up", nn::Sequential(nn::Upsample({.scale_factor = 2}),
                                      nn::Conv2d(16, 3, 3, {.padding = 1})));
  optim::Adam optimizer{parameters(), {.amsgrad = true}};

  Tensor step(const StateDict& batch) {
    const Tensor t = batch.at("t"), noise = batch.at("noise");
    const Tensor kept = all_kept.gather(0, t).view({-1, 1, 1, 1});
    Tensor x =
        down(kept.sqrt() * batch.at("image") + (1 - kept).sqrt() * noise);
    const Tensor angles =
        outer(t.to(DType::kFloat32), exp(arange(4) * (-std::log(1e4) / 3)));
    const Tensors moment = time(cat({angles.sin(), angles.cos()}, 1))
                               .view({4, 32, 1, 1})
                               .chunk(2, 1);
    x = nn::silu(norm(x.permute({0, 2, 3, 1})).permute({0, 3, 1, 2}) *
                     (moment[0] + 1) +
                 moment[1]);
    const Tensors heads = qkv(x).reshape({4, 3, 2, 8, 16}).unbind(1);
    const Tensor context =
        einsum("bhdn,bhen->bhde", {heads[1].softmax(-1), heads[2]});
    x = x + einsum("bhde,bhdn->bhen", {context, heads[0].softmax(-2)})
                .reshape_as(x);
    Tensor loss = nn::mse_loss(up(x), noise);
    descend(optimizer, loss);
    return loss;
  }
};

struct VqVae : nn::Module {
  static constexpr nn::ConvOptions kHalving{.stride = 2, .padding = 1};
  nn::Sequential& encoder =
      add_module("encoder", nn::Sequential(nn::Conv2d(3, 16, 4, kHalving),
                                           nn::ELU(), nn::Conv2d(16, 4, 1)));
  nn::Embedding& codes = add_module("codes", nn::Embedding(12, 4));
  nn::Sequential& decoder = add_module(
      "decoder", nn::Sequential(nn::ConvTranspose2d(4, 16, 4, kHalving),
                                nn::Mish(), nn::Conv2d(16, 3, 1)));
  optim::Adam optimizer{parameters()};

  Tensor step(const StateDict& batch) {
    const Tensor image = batch.at("image");
    const Tensor z = encoder(image).permute({0, 2, 3, 1});
    const Tensor nearest = argmin(cdist(z.reshape({-1, 4}), codes.weight), 1);
    const Tensor code = codes(nearest).view_as(z);
    const Tensor commitment =
        nn::mse_loss(code, z.detach()) + 0.25 * nn::mse_loss(z, code.detach());
    const Tensor error = nn::mse_loss(
        decoder((z + (code - z).detach()).permute({0, 3, 1, 2})), image);
    descend(optimizer, error + commitment);
    const Tensor use =
        zeros({64, 12}).scatter_(1, nearest.unsqueeze(1), 1).mean(0);
    return stack({error, commitment, exp(-(use * log(use + 1e-10)).sum())});
  }
};

struct Vocoder : nn::Layer {
  nn::Layer& pre =
      add_module("pre", nn::WeightNorm(nn::Conv1d(5, 16, 7, {.padding = 3})));
  nn::Layer& up =
      add_module("up", nn::WeightNorm(nn::ConvTranspose1d(
                           16, 8, 16, {.stride = 8, .padding = 4})));
  nn::Layer& dilated = add_module(
      "dilated",
      nn::WeightNorm(nn::Conv1d(8, 8, 3, {.padding = 3, .dilation = 3})));
  nn::Layer& post =
      add_module("post", nn::WeightNorm(nn::Conv1d(8, 1, 7, {.padding = 3})));

  Tensor forward(const Tensor& mel) const override {
    Tensor x = up(nn::leaky_relu(pre(mel), 0.1));
    x = x + dilated(nn::leaky_relu(x, 0.1));
    return tanh(post(nn::leaky_relu(x)));
  }
};

struct Listeners : nn::Layer {
  nn::Sequential& period = add_module(
      "period",
      nn::Sequential(
          nn::WeightNorm(
              nn::Conv2d(1, 4, {5, 1}, {.stride = {3, 1}, .padding = {2, 0}})),
          nn::LeakyReLU(0.1),
          nn::WeightNorm(nn::Conv2d(4, 1, {3, 1}, {.padding = {1, 0}}))));
  nn::Sequential& scale = add_module(
      "scale",
      nn::Sequential(
          nn::AvgPool1d(4, {.stride = 2, .padding = 2}),
          nn::SpectralNorm(nn::Conv1d(1, 8, 15, {.padding = 7})),
          nn::LeakyReLU(0.1),
          nn::WeightNorm(nn::Conv1d(8, 2, 5, {.stride = 2, .groups = 2}))));

  Tensor forward(const Tensor& wave) const override {
    const Tensor folded =
        nn::pad(wave, {0, 1}, {nn::PadMode::kReflect}).view({2, 1, -1, 3});
    return cat({period(folded).flatten(1), scale(wave).flatten(1)}, 1);
  }
};

Tensor spectrogram(const Tensor& wave) {
  const Tensor parts =
      stft(wave.squeeze(1), 32,
           {.hop_length = 8, .win_length = 24, .window = hann_window(24)});
  return log(sqrt(parts.pow(2).sum(-1) + 1e-4).clamp(1e-5));
}

struct HifiGan : nn::Module {
  Vocoder& generator = add_module("generator", Vocoder());
  Listeners& critic = add_module("critic", Listeners());
  optim::AdamW g_optimizer{generator.parameters(),
                           {.lr = 2e-4, .betas = {0.8, 0.99}}};
  optim::AdamW c_optimizer{critic.parameters(),
                           {.lr = 2e-4, .betas = {0.8, 0.99}}};
  optim::ExponentialLR schedule{g_optimizer, 0.9};

  Tensor step(const StateDict& batch) {
    const Tensor wave = batch.at("wave"), fake = generator(batch.at("mel"));
    Tensor c_loss = (1 - critic(wave)).square().mean();
    c_loss = c_loss + critic(fake.detach()).square().mean();
    descend(c_optimizer, c_loss);
    const Tensor mel_loss = nn::l1_loss(spectrogram(fake), spectrogram(wave));
    const Tensor g_loss = (1 - critic(fake)).square().mean();
    descend(g_optimizer, g_loss + 45 * mel_loss);
    schedule.step();
    return stack({c_loss, mel_loss, g_loss});
  }
};

struct LanguageModel : nn::Module {
  LanguageModel() { decoder.set_parameter("weight", encoder.weight); }

  nn::Embedding& encoder = add_module("encoder", nn::Embedding(30, 16));
  nn::LSTM& rnn = add_module("rnn", nn::LSTM(16, 16, {.num_layers = 2}));
  nn::Linear& decoder = add_module("decoder", nn::Linear(16, 30));
  nn::LSTMState state;

  Tensor step(const StateDict& batch) {
    const Tensor text = batch.at("text");
    zero_grad();
    const auto [output, h, c] = rnn(encoder(text.slice(0, {}, -1)), state);
    state = {h.detach(), c.detach()};
    const Tensor loss =
        nn::nll_loss(nn::log_softmax(decoder(output).view({-1, 30}), 1),
                     text.slice(0, 1).view({-1}));
    loss.backward();
    const Tensor norm = nn::utils::clip_grad_norm_(parameters(), 0.25);
    for (const Tensor& parameter : parameters()) {
      parameter.detach().add_(parameter.grad(), {.alpha = -2});
    }
    return stack({loss, norm});
  }
};

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) {
  using namespace tandem::test;  // NOLINT(google-build-using-namespace)
  return run_model(argc, argv,
                   {{"stylegan2", train<StyleGan2>},
                    {"diffusion", train<Diffusion>},
                    {"vqvae", train<VqVae>},
                    {"hifigan", train<HifiGan>},
                    {"language_model", train<LanguageModel>}});
}
