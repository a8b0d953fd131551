"""Trains small versions of five well-known programs here and in programs.cc, and compares them.

Each is written from its paper. Random numbers come with the batch, so both sides get the same.
"""

import math
import sys
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

sys.path.insert(0, str(Path(__file__).parents[1]))
from models import check_training, descend


class ModulatedConv(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(1, outputs, inputs, 3, 3))
        self.strength = nn.Parameter(torch.full((1,), 0.1))
        self.affine = nn.Linear(16, inputs)

    def forward(self, x, style, noise):
        n, c, h, w = x.shape
        weight = self.weight * (self.affine(style) + 1).view(n, 1, c, 1, 1)
        weight = weight * torch.rsqrt(weight.pow(2).sum((2, 3, 4), keepdim=True) + 1e-8)
        x = F.conv2d(x.reshape(1, n * c, h, w), weight.view(-1, c, 3, 3), padding=1, groups=n)
        return F.leaky_relu(x.view(n, -1, h, w) + self.strength * noise, 0.2)


class Synthesis(nn.Module):
    def __init__(self):
        super().__init__()
        self.start = nn.Parameter(torch.randn(1, 8, 4, 4))
        self.mapping = nn.Sequential(nn.Linear(16, 16), nn.LeakyReLU(0.2), nn.Linear(16, 16))
        self.low, self.high = ModulatedConv(8, 8), ModulatedConv(8, 6)
        self.rgb = nn.Conv2d(6, 3, 1)

    def forward(self, z, noise):
        style = self.mapping(z * torch.rsqrt(z.square().mean(1, keepdim=True) + 1e-8))
        x = self.low(self.start.repeat(z.size(0), 1, 1, 1), style, noise[..., :4, :4])
        x = F.interpolate(x, scale_factor=2, mode="bilinear")
        return self.rgb(self.high(x, style, noise))


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, 2, 1)
        self.head = nn.Sequential(
            nn.Conv2d(9, 8, 3, padding="same"), nn.LeakyReLU(0.2), nn.Flatten(), nn.Linear(128, 1)
        )

    def forward(self, x, theta):
        x = F.grid_sample(x, F.affine_grid(theta, x.shape, False), "bilinear", "reflection", False)
        return self.score(x)

    def score(self, x):
        x = F.leaky_relu(self.conv(x), 0.2)
        spread = torch.sqrt(x.var(0, correction=0) + 1e-8).mean()
        return self.head(torch.cat([x, spread.expand(x.size(0), 1, 4, 4)], 1))


class StyleGan2(nn.Module):
    def __init__(self):
        super().__init__()
        self.generator, self.critic = Synthesis(), Critic()
        self.g_optimizer = torch.optim.Adam(self.generator.parameters(), 2e-3, (0.0, 0.99))
        self.c_optimizer = torch.optim.Adam(self.critic.parameters(), 2e-3, (0.0, 0.99))

    def batch(self):
        sizes = {"real": (4, 3, 8, 8), "z": (4, 16), "noise": (4, 1, 8, 8), "warp": (4, 2, 3)}
        return {name: torch.randn(size) for name, size in sizes.items()}

    def step(self, real, z, noise, warp):
        theta = torch.eye(2, 3) + 0.1 * warp
        fake = self.generator(z, noise)
        c_loss = F.softplus(self.critic(fake.detach(), theta)).mean()
        c_loss = c_loss + F.softplus(-self.critic(real, theta)).mean()
        descend(self.c_optimizer, c_loss)
        real = real.clone().requires_grad_()
        scores = self.critic.score(real)
        (slope,) = torch.autograd.grad(scores.sum(), real, create_graph=True)
        r1 = slope.pow(2).reshape(4, -1).sum(1).mean()
        descend(self.c_optimizer, 5 * r1)
        g_loss = F.softplus(-self.critic(fake, theta)).mean()
        descend(self.g_optimizer, g_loss)
        return torch.stack([c_loss, r1, g_loss])


class Diffusion(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("kept", torch.cumprod(1 - torch.linspace(1e-4, 0.02, 100), 0))
        self.time = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 32))
        self.down = nn.Sequential(nn.PixelUnshuffle(2), nn.Conv2d(12, 16, 3, padding=1))
        self.norm = nn.RMSNorm(16)
        self.qkv = nn.Conv2d(16, 48, 1, bias=False)
        self.up = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(16, 3, 3, padding=1))
        self.optimizer = torch.optim.Adam(self.parameters(), 1e-3, amsgrad=True)

    def batch(self):
        images = {name: torch.randn(4, 3, 8, 8) for name in ("image", "noise")}
        return images | {"t": torch.randint(100, (4,))}

    def step(self, image, noise, t):
        kept = self.kept.gather(0, t).view(-1, 1, 1, 1)
        x = self.down(kept.sqrt() * image + (1 - kept).sqrt() * noise)
        angles = torch.outer(t.float(), torch.exp(torch.arange(4) * (-math.log(1e4) / 3)))
        moment = self.time(torch.cat([angles.sin(), angles.cos()], 1))
        scale, shift = moment.view(4, 32, 1, 1).chunk(2, 1)
        x = F.silu(self.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) * (scale + 1) + shift)
        q, k, v = self.qkv(x).reshape(4, 3, 2, 8, 16).unbind(1)
        context = torch.einsum("bhdn,bhen->bhde", k.softmax(-1), v)
        x = x + torch.einsum("bhde,bhdn->bhen", context, q.softmax(-2)).reshape_as(x)
        loss = F.mse_loss(self.up(x), noise)
        descend(self.optimizer, loss)
        return loss


class VqVae(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(3, 16, 4, 2, 1), nn.ELU(), nn.Conv2d(16, 4, 1))
        self.codes = nn.Embedding(12, 4)
        self.decoder = nn.Sequential(
            nn.ConvTranspose2d(4, 16, 4, 2, 1), nn.Mish(), nn.Conv2d(16, 3, 1)
        )
        nn.init.trunc_normal_(self.codes.weight, std=0.2)
        self.optimizer = torch.optim.Adam(self.parameters(), 1e-3)

    def batch(self):
        return {"image": torch.randn(4, 3, 8, 8)}

    def step(self, image):
        z = self.encoder(image).permute(0, 2, 3, 1)
        nearest = torch.argmin(torch.cdist(z.reshape(-1, 4), self.codes.weight), 1)
        code = self.codes(nearest).view_as(z)
        commitment = F.mse_loss(code, z.detach()) + 0.25 * F.mse_loss(z, code.detach())
        error = F.mse_loss(self.decoder((z + (code - z).detach()).permute(0, 3, 1, 2)), image)
        descend(self.optimizer, error + commitment)
        use = torch.zeros(64, 12).scatter_(1, nearest.unsqueeze(1), 1).mean(0)
        return torch.stack([error, commitment, torch.exp(-(use * torch.log(use + 1e-10)).sum())])


class Vocoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.pre = weight_norm(nn.Conv1d(5, 16, 7, padding=3))
        self.up = weight_norm(nn.ConvTranspose1d(16, 8, 16, 8, 4))
        self.dilated = weight_norm(nn.Conv1d(8, 8, 3, padding=3, dilation=3))
        self.post = weight_norm(nn.Conv1d(8, 1, 7, padding=3))

    def forward(self, mel):
        x = self.up(F.leaky_relu(self.pre(mel), 0.1))
        x = x + self.dilated(F.leaky_relu(x, 0.1))
        return torch.tanh(self.post(F.leaky_relu(x)))


class Listeners(nn.Module):
    def __init__(self):
        super().__init__()
        self.period = nn.Sequential(
            weight_norm(nn.Conv2d(1, 4, (5, 1), (3, 1), (2, 0))),
            nn.LeakyReLU(0.1),
            weight_norm(nn.Conv2d(4, 1, (3, 1), padding=(1, 0))),
        )
        self.scale = nn.Sequential(
            nn.AvgPool1d(4, 2, 2),
            nn.utils.spectral_norm(nn.Conv1d(1, 8, 15, padding=7)),
            nn.LeakyReLU(0.1),
            weight_norm(nn.Conv1d(8, 2, 5, 2, groups=2)),
        )

    def forward(self, wave):
        folded = F.pad(wave, (0, 1), "reflect").view(2, 1, -1, 3)
        return torch.cat([self.period(folded).flatten(1), self.scale(wave).flatten(1)], 1)


def spectrogram(wave):
    parts = torch.stft(wave.squeeze(1), 32, 8, 24, torch.hann_window(24), return_complex=True)
    return torch.log(torch.sqrt(torch.view_as_real(parts).pow(2).sum(-1) + 1e-4).clamp(min=1e-5))


class HifiGan(nn.Module):
    def __init__(self):
        super().__init__()
        self.generator, self.critic = Vocoder(), Listeners()
        self.g_optimizer = torch.optim.AdamW(self.generator.parameters(), 2e-4, (0.8, 0.99))
        self.c_optimizer = torch.optim.AdamW(self.critic.parameters(), 2e-4, (0.8, 0.99))
        self.schedule = torch.optim.lr_scheduler.ExponentialLR(self.g_optimizer, 0.9)

    def batch(self):
        return {"mel": torch.randn(2, 5, 16), "wave": torch.rand(2, 1, 128) * 2 - 1}

    def step(self, mel, wave):
        fake = self.generator(mel)
        c_loss = (1 - self.critic(wave)).square().mean()
        c_loss = c_loss + self.critic(fake.detach()).square().mean()
        descend(self.c_optimizer, c_loss)
        mel_loss = F.l1_loss(spectrogram(fake), spectrogram(wave))
        g_loss = (1 - self.critic(fake)).square().mean()
        descend(self.g_optimizer, g_loss + 45 * mel_loss)
        self.schedule.step()
        return torch.stack([c_loss, mel_loss, g_loss])


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Embedding(30, 16)
        self.rnn = nn.LSTM(16, 16, 2)
        self.decoder = nn.Linear(16, 30)
        self.decoder.weight = self.encoder.weight
        self.state = None

    def batch(self):
        return {"text": torch.randint(30, (13, 4))}

    def step(self, text):
        self.zero_grad()
        output, (h, c) = self.rnn(self.encoder(text[:-1]), self.state)
        self.state = h.detach(), c.detach()
        loss = F.nll_loss(F.log_softmax(self.decoder(output).view(-1, 30), 1), text[1:].view(-1))
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.parameters(), 0.25)
        for parameter in self.parameters():
            parameter.data.add_(parameter.grad, alpha=-2)
        return torch.stack([loss, norm])


def main():
    program = Path(sys.argv[1]) / "tests/pytorch/programs/programs"
    torch.manual_seed(0)
    models = {
        "stylegan2": StyleGan2,
        "diffusion": Diffusion,
        "vqvae": VqVae,
        "hifigan": HifiGan,
        "language_model": LanguageModel,
    }
    failures = 0
    for name, model in models.items():
        with tempfile.TemporaryDirectory() as folder:
            failures += check_training(program, name, model(), Path(folder))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
