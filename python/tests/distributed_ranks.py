"""What every rank checks, when distributed_test.py starts them. It passes on PyTorch's gloo too."""

import copy
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.testing import assert_close
from torch.utils.data import DataLoader, DistributedSampler

dist.init_process_group("gloo")
RANK, SIZE = dist.get_rank(), dist.get_world_size()
ON_TANDEM = torch.__name__ == "tandem"


def make_net(seed=0, norm=nn.Identity):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(5, 32), norm(32), nn.Tanh(), nn.Linear(32, 32), nn.Linear(32, 1))


def batch(step):
    return (torch.arange(SIZE * 4 * 5.0) ** 1.5 + step).sin().view(-1, 5)


def own(whole):
    return whole.chunk(SIZE)[RANK]


def assert_same_state(a, b):
    assert a.state_dict().keys() == b.state_dict().keys()
    for x, y in zip(a.state_dict().values(), b.state_dict().values(), strict=True):
        assert_close(x, y)


def check_the_environment():
    names = "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"
    assert [int(os.environ[name]) for name in names] == [RANK, RANK, SIZE, SIZE]
    assert dist.is_available() and dist.is_torchelastic_launched() and dist.get_backend() == "gloo"
    assert dist.get_rank(dist.group.WORLD) == dist.get_rank(dist.new_group(range(SIZE))) == RANK


def check_collectives():
    ranks = torch.arange(SIZE) + 1.0
    for op, truth in [("SUM", ranks.sum()), ("MAX", ranks.max()), ("PRODUCT", ranks.prod())]:
        dist.all_reduce(x := torch.tensor(RANK + 1.0), getattr(dist.ReduceOp, op))
        assert x == truth
    dist.all_reduce(x := torch.ones(2, dtype=torch.int64), async_op=True).wait()
    assert x.tolist() == [SIZE, SIZE]
    dist.reduce(x := torch.ones(1), dst=1)
    assert RANK != 1 or x == SIZE
    dist.broadcast(x := nn.Parameter(torch.tensor([RANK + 1.0])).data, src=1)
    assert x == 2

    mine = torch.tensor([RANK + 1.0])
    dist.all_gather(parts := [torch.zeros(1) for _ in ranks], mine)
    assert_close(torch.cat(parts), ranks)
    dist.all_gather_into_tensor(x := torch.zeros(SIZE), mine)
    assert_close(x, ranks)
    parts = [torch.zeros(1) for _ in ranks] if RANK == 0 else None
    dist.gather(mine, parts)
    dist.scatter(x := torch.zeros(1), parts)
    assert x == mine
    dist.reduce_scatter_tensor(x, ranks)
    assert x == mine * SIZE

    dist.all_gather_object(objects := [None] * SIZE, {"é": "x" * RANK})
    assert objects == [{"é": "x" * rank} for rank in range(SIZE)]
    dist.broadcast_object_list(objects := [RANK, mine], src=1)
    assert objects[0] == 1 and objects[1] == 2
    dist.barrier()


def check_training_equals_one_process(wrap=lambda net: net, wrap_step=lambda step: step):
    net, alone = make_net(seed=RANK), make_net()
    shared = DDP(wrap(net), bucket_cap_mb=1e-4)
    optimizers = [torch.optim.SGD(m.parameters(), lr=0.1, momentum=0.9) for m in (net, alone)]

    @wrap_step
    def step(first, second):
        optimizers[0].zero_grad()
        with shared.no_sync():
            shared(first).square().mean().backward()
        shared(second).square().mean().backward()
        optimizers[0].step()

    for i in range(4):
        step(own(batch(i)), own(batch(-i)))
        optimizers[1].zero_grad()
        (alone(batch(i)).square().mean() + alone(batch(-i)).square().mean()).backward()
        optimizers[1].step()
    assert_same_state(net, alone)
    return shared.module, step


def check_compiled_training():
    if ON_TANDEM:
        module, _ = check_training_equals_one_process(wrap=torch.compile)
        _, step = check_training_equals_one_process(wrap_step=torch.compile)
        for compiled in module, step:
            assert 0 < compiled.stats().kernel_launches < compiled.stats().recorded_ops


def check_a_parameter_may_be_the_root_of_a_pass_for_chosen_inputs():
    if ON_TANDEM:
        shared = DDP(net := nn.Linear(1, 1))
        shared(torch.ones(1))
        net.bias.backward(torch.tensor([RANK + 1.0]), inputs=[net.bias])
        assert net.bias.grad == (SIZE + 1) / 2


def check_a_gan_with_a_gradient_penalty():
    def train(critic, generator, part):
        x = part(batch(0)).requires_grad_()
        (slope,) = torch.autograd.grad(critic(x).sum(), x, create_graph=True)
        penalty = slope.square().sum(1).mean()
        (critic(generator(x).detach().expand(-1, 5)).mean() + penalty).backward()
        critic(generator(x).expand(-1, 5)).mean().backward(inputs=list(generator.parameters()))
        return [p.grad for net in (critic, generator) for p in net.parameters()]

    truth = train(make_net(1), make_net(2), lambda x: x)
    critic, generator = (DDP(make_net(seed), bucket_cap_mb=1e-4) for seed in (1, 2))
    for gradient, true in zip(train(critic, generator, own), truth, strict=True):
        assert_close(gradient, true)


def check_what_is_not_averaged():
    net = make_net()
    shared = DDP(net)
    with shared.no_sync():
        (shared(batch(0)).mean() * (RANK + 1)).backward()
    assert_close(net[-1].bias.grad, torch.tensor([RANK + 1.0]))
    shared(batch(0)).mean().backward()
    assert_close(net[-1].bias.grad, torch.tensor([(SIZE + 3) / 2]))
    if RANK == 0:  # The wrapper takes no part in this.
        net(batch(0)).mean().backward()
    assert_same_state(copy.deepcopy(shared), shared)


def check_buffers_follow_rank_0():
    shared = DDP(net := make_net(norm=nn.BatchNorm1d))
    shared(own(batch(0))).sum().backward()
    dist.broadcast(first := net[1].running_mean.clone(), 0)
    assert torch.equal(net[1].running_mean, first) == (RANK == 0)
    shared.eval()(batch(0))
    assert torch.equal(net[1].running_mean, first)


def check_gradients_may_travel_in_a_half_type():
    shared = DDP(net := nn.Linear(1, 1))
    shared.register_comm_hook(None, default_hooks.fp16_compress_hook)
    (shared(torch.ones(1)) * 3072.5).backward()
    assert net.bias.grad.dtype == torch.float32 and net.bias.grad == 3072


def check_sync_batch_norm_equals_one_process():
    if not ON_TANDEM:  # PyTorch's needs GPUs.
        return
    alone = make_net(norm=nn.BatchNorm1d)
    net = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone))
    result, truth = (shared := DDP(net))(own(batch(0))), alone(batch(0))
    assert_close(result, own(truth))
    result.square().mean().backward()
    truth.square().mean().backward()
    for p, true in zip(shared.parameters(), alone.parameters(), strict=True):
        assert_close(p.grad, true.grad)
    assert_same_state(net, alone)


def check_a_split_optimizer():
    net, alone = make_net(), make_net()
    split = ZeroRedundancyOptimizer(net.parameters(), optimizer_class=torch.optim.Adam, lr=0.1)
    plain = torch.optim.Adam(alone.parameters(), lr=0.1)
    schedules = [torch.optim.lr_scheduler.StepLR(o, 2) for o in (split, plain)]
    for i in range(4):
        for model, schedule in zip((net, alone), schedules, strict=True):
            schedule.optimizer.zero_grad()
            model(batch(i)).square().mean().backward()
            schedule.optimizer.step()
            schedule.step()
        if i == 1:  # Each goes on from the other's state.
            for rank in range(SIZE):
                split.consolidate_state_dict(to=rank)
                state = copy.deepcopy(split.state_dict()) if rank == RANK else locals().get("state")
            split.load_state_dict(copy.deepcopy(plain.state_dict()))
            plain.load_state_dict(state)
    assert_same_state(net, alone)
    dist.all_reduce(count := torch.tensor(len(split.optim.state)))
    assert 0 < len(split.optim.state) < count == len(plain.state)


def check_the_sampler_and_workers():
    sampler = DistributedSampler(range(10 * SIZE + 1), seed=3)
    orders = []
    for epoch in range(2):
        sampler.set_epoch(epoch)
        loader = DataLoader(range(10 * SIZE + 1), 4, sampler=sampler, num_workers=epoch)
        dist.all_gather_into_tensor(seen := torch.zeros(11 * SIZE).long(), torch.cat(list(loader)))
        assert set(seen.tolist()) == set(range(10 * SIZE + 1))
        orders.append(seen.tolist())
    assert orders[0] != orders[1]


for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
        print(f"{name} passed\n", end="")
dist.destroy_process_group()
