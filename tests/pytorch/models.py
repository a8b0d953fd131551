"""Trains whole models in PyTorch and, by way of models.cc, in Tandem, and compares them."""

import math
import subprocess
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, load_model, save_file, save_model
from torch import nn

STEPS = 10
LOSS_TOLERANCE = 1e-3  # Of each loss.
NORM_TOLERANCE = 1e-3  # Of each tensor's norm.


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down1 = nn.Conv2d(3, 16, 4, 2, 1)
        self.down2 = nn.Sequential(
            nn.LeakyReLU(0.2), nn.Conv2d(16, 32, 4, 2, 1, bias=False), nn.InstanceNorm2d(32)
        )
        self.up2 = nn.Sequential(
            nn.ReLU(), nn.ConvTranspose2d(32, 16, 4, 2, 1, bias=False), nn.BatchNorm2d(16)
        )
        self.up1 = nn.Sequential(
            nn.ReLU(),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.ReflectionPad2d(1),
            nn.Conv2d(32, 3, 3),
            nn.Tanh(),
        )

    def forward(self, x):
        skip = self.down1(x)
        return self.up1(torch.cat([skip, self.up2(self.down2(skip))], 1))


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


class Pix2Pix(nn.Module):
    def __init__(self):
        super().__init__()
        self.generator = UNet()
        self.critic = nn.Sequential(
            nn.utils.spectral_norm(nn.Conv2d(6, 16, 4, 2, 1)),
            nn.LeakyReLU(0.2),
            nn.Conv2d(16, 32, 4, 2, 1),
            nn.GroupNorm(4, 32),
            nn.PReLU(),
            nn.Conv2d(32, 1, 4, 1, 1),
        )
        self.g_optimizer = torch.optim.Adam(self.generator.parameters(), 2e-4, (0.5, 0.999))
        self.c_optimizer = torch.optim.RMSprop(self.critic.parameters(), 2e-4)

    def batch(self):
        return {name: torch.rand(4, 3, 32, 32) * 2 - 1 for name in "ab"}

    def step(self, a, b):
        def judged(image, label):
            scores = self.critic(torch.cat([a, image], 1))
            return F.binary_cross_entropy_with_logits(scores, torch.full_like(scores, label))

        fake = self.generator(a)
        c_loss = (judged(fake.detach(), 0) + judged(b, 1)) / 2
        descend(self.c_optimizer, c_loss)
        g_loss = judged(fake, 1) + 100 * F.l1_loss(fake, b)
        descend(self.g_optimizer, g_loss)
        return torch.stack([c_loss, g_loss])


def mlp(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, outputs)
    )


class TwinQ(nn.Module):
    def __init__(self):
        super().__init__()
        self.q1, self.q2 = mlp(11, 1), mlp(11, 1)

    def forward(self, state, action):
        x = torch.cat([state, action], 1)
        return torch.cat([self.q1(x), self.q2(x)], 1)


class Sac(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor, self.critic, self.target = mlp(8, 6), TwinQ(), TwinQ()
        self.log_alpha = nn.Parameter(torch.zeros(()))
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), 3e-3)
        self.critic_optimizer = torch.optim.Adam(self.critic.parameters(), 3e-3)
        self.alpha_optimizer = torch.optim.Adam([self.log_alpha], 1e-2)

    def batch(self):
        sizes = {"state": (32, 8), "next": (32, 8), "action": (32, 3), "reward": (32, 1)}
        batch = {name: torch.randn(size) for name, size in sizes.items()}
        return batch | {"noise": torch.randn(2, 32, 3), "done": torch.rand(32, 1) < 0.2}

    def act(self, state, noise):
        mean, log_std = self.actor(state).chunk(2, -1)
        log_std = log_std.clamp(-0.1, 2)
        action = (mean + log_std.exp() * noise).tanh()
        log_p = -noise.pow(2) / 2 - log_std - math.log(2 * math.pi) / 2
        return action, (log_p - (1 - action.pow(2) + 1e-3).log()).sum(-1, True)

    def step(self, state, next, action, reward, noise, done):
        alpha = self.log_alpha.exp().detach()
        with torch.no_grad():
            next_action, log_p = self.act(next, noise[0])
            value = self.target(next, next_action).min(1, True).values - alpha * log_p
            goal = reward + 0.99 * torch.where(done, 0, value)
        q_loss = F.huber_loss(self.critic(state, action), goal.expand(-1, 2))
        descend(self.critic_optimizer, q_loss)
        action, log_p = self.act(state, noise[1])
        actor_loss = (alpha * log_p - torch.minimum(*self.critic(state, action).split(1, 1))).mean()
        descend(self.actor_optimizer, actor_loss)
        alpha_loss = -(self.log_alpha.exp() * (log_p.detach() - 3)).mean()
        descend(self.alpha_optimizer, alpha_loss)
        with torch.no_grad():
            for old, new in zip(self.target.parameters(), self.critic.parameters(), strict=True):
                old.mul_(0.9).add_(0.1 * new)
        return torch.stack([q_loss, actor_loss, alpha_loss])


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.to_qkv = nn.LayerNorm(128), nn.Linear(128, 384)
        self.from_heads, self.norm2 = nn.Linear(128, 128), nn.LayerNorm(128)
        self.mlp = nn.Sequential(nn.Linear(128, 512), nn.GELU(), nn.Linear(512, 128))

    def forward(self, x):
        qkv = self.to_qkv(self.norm1(x)).unflatten(2, (3, 4, 32)).permute(2, 0, 3, 1, 4)
        heads = F.scaled_dot_product_attention(*qkv, is_causal=True)
        x = x + self.from_heads(heads.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


class Gpt(nn.Module):
    """The model of demos/gpt_model.h."""

    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(256, 128), nn.Embedding(128, 128)
        self.blocks, self.norm = nn.ModuleList([Block(), Block()]), nn.LayerNorm(128)
        for matrix in (p for p in self.parameters() if p.dim() == 2):
            nn.init.normal_(matrix, 0, 0.02)
        groups = [
            {"params": [p for p in self.parameters() if p.dim() > 1]},
            {"params": [p for p in self.parameters() if p.dim() == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(groups, 1e-2, weight_decay=0.1)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer,
            lambda i: (i + 1) / 3 if i < 3 else (1 + math.cos(math.pi * (i - 3) / (STEPS - 3))) / 2,
        )

    def batch(self):
        return {"text": torch.randint(50, (8, 17))}

    def step(self, text):
        x = self.tokens(text[:, :-1]) + self.positions.weight[:16]
        for block in self.blocks:
            x = block(x)
        logits = F.linear(self.norm(x), self.tokens.weight)
        loss = F.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())
        self.optimizer.zero_grad()
        loss.backward()
        gradient_norm = nn.utils.clip_grad_norm_(self.parameters(), 1)
        self.optimizer.step()
        self.schedule.step()
        return torch.stack([loss, gradient_norm])


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class ResNet18(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Residual(max(width // 2, 64), width), Residual(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, x):
        x = F.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


def run_tandem(program, name, model, inputs, folder):
    """Yields each mode, with its results and a fresh model that holds the weights it saved."""
    save_file(inputs, folder / "inputs.safetensors")
    for mode in ("eager", "compiled"):
        subprocess.run([program, name, mode, folder], check=True)
        trained = type(model)()
        # load_model() wants one name for a tied weight, and Tandem saves both.
        if name == "language_model":
            trained.load_state_dict(load_file(folder / "trained.safetensors"))
        else:
            load_model(trained, folder / "trained.safetensors")
        yield mode, load_file(folder / "results.safetensors"), trained


def relative_error(ours, theirs):
    return float((ours.double() - theirs.double()).norm() / theirs.double().norm().clamp(1e-30))


def report(title, errors, tolerance, breaks):
    passed = all(error <= tolerance for error in errors.values()) and breaks == 0
    figures = ", ".join(f"{name} {error:.1e}" for name, error in errors.items())
    print(f"{'ok' if passed else 'FAILED'} {title}: {figures}; {breaks} graph breaks")
    return not passed


def check_training(program, name, model, folder):
    save_model(model, folder / "weights.safetensors")
    batches = [model.batch() for _ in range(STEPS)]
    inputs = {f"{i}.{key}": x for i, batch in enumerate(batches) for key, x in batch.items()}
    losses = torch.stack([model.step(**batch).detach() for batch in batches])
    failures = 0
    for mode, results, trained in run_tandem(program, name, model, inputs, folder):
        ours, theirs = (
            nn.utils.parameters_to_vector(m.parameters()).detach() for m in (trained, model)
        )
        errors = {
            "losses": float((results["losses"] / losses - 1).abs().max()),
            "final weights": relative_error(ours, theirs),
        }
        failures += report(f"{name}, {mode}", errors, LOSS_TOLERANCE, int(results["breaks"]))
    return failures


class Relus(torch.overrides.TorchFunctionMode):
    """Keeps what each ReLU gets in training. Given Tandem's inputs, it puts them in its place.

    A gradient jumps where rounding moves a ReLU's input across zero, or changes the largest of a
    pooling window. In float32 one such jump can exceed the tolerance, and PyTorch differs from its
    own float64 result in the same way. With the same inputs both sides take the same branches.
    """

    def __init__(self, replacements=None):
        super().__init__()
        self.replacements, self.inputs = replacements, []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.relu and args[0].requires_grad:
            x = args[0]
            if self.replacements:
                args = (self.replacements[len(self.inputs)] + (x - x.detach()),)
            self.inputs.append(x.detach())
        return function(*args, **(kwargs or {}))


def step_resnet(weights, images, labels):
    """Returns the model after one step, and its logits in both modes before it."""
    model = ResNet18()
    model.load_state_dict(load_file(weights))
    model.to(images.dtype)
    with torch.no_grad():
        eval_logits = model.eval()(images)
    logits = model.train()(images)
    descend(torch.optim.SGD(model.parameters(), 0.01), F.cross_entropy(logits, labels))
    return model, {"eval_logits": eval_logits, "train_logits": logits.detach()}


def worst_gradient(gradients, model):
    return max(relative_error(gradients[key], p.grad) for key, p in model.named_parameters())


def check_resnet(program, weights, folder, count, side, dtype):
    (folder / "weights.safetensors").symlink_to(weights.resolve())
    images = F.interpolate(torch.randn(count, 3, 28, 28), side, mode="bilinear").to(dtype)
    inputs = {"images": images, "labels": torch.randint(1000, (count,))}
    with Relus() as relus:
        model, logits = step_resnet(weights, **inputs)
    failures = 0
    for mode, results, trained in run_tandem(program, "resnet18", model, inputs, folder):
        title = f"resnet18, {count} {dtype} images of {side}, {mode}"
        errors = {name: relative_error(results[name], x) for name, x in logits.items()}
        gradients = {key.removeprefix("grad."): x for key, x in results.items()}
        if dtype == torch.float32:
            ours = [results[f"relu.{i}"] for i in range(len(relus.inputs))]
            pairs = list(zip(ours, relus.inputs, strict=True))
            crossings = sum(int(((a > 0) != (b > 0)).sum()) for a, b in pairs)
            with Relus(ours):
                guided, _ = step_resnet(weights, **inputs)
            errors["worst ReLU input"] = max(relative_error(a, b) for a, b in pairs)
            errors["worst gradient at the same kinks"] = worst_gradient(gradients, guided)
            exact, _ = step_resnet(weights, images.double(), inputs["labels"])
            theirs = {key: p.grad for key, p in model.named_parameters()}
            print(
                f"   {title}: {crossings} ReLU inputs cross zero. Left to do so, the worst"
                f" gradient is {worst_gradient(gradients, model):.1e} from PyTorch's, whose own is"
                f" {worst_gradient(theirs, exact):.1e} from float64"
            )
        else:
            errors["worst gradient"] = worst_gradient(gradients, model)
        state = trained.state_dict()
        errors["worst saved tensor"] = max(
            relative_error(state[key], x) for key, x in model.state_dict().items()
        )
        failures += report(title, errors, NORM_TOLERANCE, int(results["breaks"]))
    return failures


def check_models(program, resnet_weights):
    """Prints a line for each model and mode, and returns the number that failed."""
    torch.manual_seed(0)
    failures = 0
    for name, model in {"pix2pix": Pix2Pix(), "sac": Sac(), "gpt": Gpt()}.items():
        with tempfile.TemporaryDirectory() as folder:
            failures += check_training(program, name, model, Path(folder))
    if resnet_weights is None:
        print("skipped resnet18: there are no --weights")
        return failures
    for case in ((4, 64, torch.float32), (2, 224, torch.float64), (8, 224, torch.float32)):
        with tempfile.TemporaryDirectory() as folder:
            failures += check_resnet(program, resnet_weights, Path(folder), *case)
    return failures
