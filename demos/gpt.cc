// Trains a GPT to predict the next byte of a text, and has it write some more.
// The model and the sampling are in gpt_model.h.
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "demos/gpt_model.h"
#include "demos/support/loss_chart.h"
#include "demos/support/text.h"
#include "demos/support/training_flags.h"
#include "demos/support/training_loop.h"
#include "tandem.h"

namespace tandem::demos {
namespace {

constexpr int64_t kBatchSize = 8;
constexpr int64_t kMostTestPieces = 256;

// A piece of text is kContext + 1 bytes: each but the last is an input, and
// each but the first is a target. Losses are in nats per byte.
Tensor inputs_of(const Tensor& pieces) {
  return pieces.slice(1, 0, -1).to(DType::kInt64);
}
Tensor targets_of(const Tensor& pieces) {
  return pieces.slice(1, 1).to(DType::kInt64);
}

Tensor loss_of(const Gpt& model, const Tensor& pieces) {
  return nn::cross_entropy(model(inputs_of(pieces)).flatten(0, 1),
                           targets_of(pieces).flatten());
}

double held_out_loss(const Gpt& model, const Tensor& held_out) {
  const NoGradGuard no_grad;
  double sum = 0;
  for (const Tensor& pieces : held_out.split(kBatchSize)) {
    sum += loss_of(model, pieces).item<double>() * pieces.size(0);
  }
  return sum / held_out.size(0);
}

// The model to beat: it counts which byte follows which, and sees no further.
double bigram_loss(const Tensor& training, const Tensor& held_out) {
  const auto pairs_in = [](const Tensor& pieces) {
    return (inputs_of(pieces) * kVocabulary + targets_of(pieces)).flatten();
  };
  // Starting above 0 leaves a chance for pairs that it has never seen.
  const Tensor counts =
      full({kVocabulary, kVocabulary}, 0.01, {DType::kFloat64});
  for (const Tensor& pieces : training.split(4096)) {
    const Tensor pairs = pairs_in(pieces);
    counts.flatten().index_add_(0, pairs, counts.new_ones(pairs.shape()));
  }
  const Tensor log_probs = (counts / counts.sum(1, true)).log().flatten();
  return -log_probs[pairs_in(held_out)].mean().item<double>();
}

void train(const TrainingFlags& flags) {
  const Tensor text = load_text(flags.data, /*least_bytes=*/2 * kContext + 1);
  const Tensor pieces = text.unfold(0, kContext + 1, kContext);
  const int64_t tenth = std::max<int64_t>(pieces.size(0) / 10, 1);
  const Tensor training = pieces.slice(0, 0, -tenth);
  const Tensor held_out =
      pieces.slice(0, -tenth, {}, (tenth - 1) / kMostTestPieces + 1);
  std::cout << text.size(0) << " bytes of text, with the last tenth held out\n";

  manual_seed(flags.seed);
  Gpt model;
  model.to(flags.device);
  data::Batches batches({training},
                        {.batch_size = kBatchSize, .shuffle = true});
  optim::AdamW optimizer(model.parameters(),
                         {.lr = 2e-3, .betas = {0.9, 0.99}});
  const int64_t steps = flags.total_steps(batches.per_epoch());
  optim::WarmupCosineLR schedule(optimizer, steps / 20, steps);

  const auto step = [&](const Tensor& batch) {
    const AutocastGuard autocast(flags.precision);
    optimizer.zero_grad();
    const Tensor loss = loss_of(model, batch);
    loss.backward();
    nn::utils::clip_grad_norm_(model.parameters(), 1);
    optimizer.step();
    schedule.step();
    return loss.detach();
  };
  auto compiled_step = compile(step, {.enabled = flags.compiled});

  double test_loss = 0;
  TrainingLoop loop{.flags = flags,
                    .columns = {"lr", "loss"},
                    .unit = "bytes",
                    .units_per_example = kContext};
  loop.checkpoint.add("model", model);
  loop.checkpoint.add("optimizer", optimizer);
  const ScheduleProgress progress{schedule};
  loop.checkpoint.add("schedule", progress);
  loop.after_checkpoint = [&](SummaryWriter& log, int64_t done) {
    test_loss = held_out_loss(model, held_out.to(flags.device));
    log.add_scalar("held_out_loss", test_loss, done);
  };
  const Metrics metrics = loop.run(batches, [&](const Tensors& batch) {
    const double rate = optimizer.lr();
    const Tensor loss = compiled_step(batch[0].to(flags.device));
    return std::vector{rate, loss.item<double>()};
  });
  std::cout << compiled_step.stats() << '\n';

  const Tensor prompt = inputs_of(held_out.narrow(0, 0, 1)).narrow(1, 0, 32);
  const Tensor sample =
      generate(model, prompt.to(flags.device), /*count=*/600, /*top_k=*/10);
  std::cout << '\n'
            << save_text(sample[0], flags.out + "/sample.txt") << "\n\n"
            << "Held-out loss: " << test_loss << " nats per byte\n"
            << "Bigram model's: " << bigram_loss(training, held_out) << '\n';

  save_safetensors(model.state_dict(), flags.out + "/model.safetensors");
  model.to(Device::cpu());
  export_onnx(model, {inputs_of(held_out.narrow(0, 0, 1))},
              flags.out + "/model.onnx");
  save_loss_chart({{"loss", metrics.column("loss")}},
                  flags.out + "/losses.svg");
  std::cout << "Wrote sample.txt, losses.svg and more to " << flags.out << '\n';
}

}  // namespace
}  // namespace tandem::demos

int main(int argc, char** argv) {
  return tandem::demos::run_training_main(
      argc, argv, "Trains a GPT on a text, by default Tandem's own sources.",
      {.out = "out/gpt", .input = tandem::demos::Input::kText, .steps = 1200},
      tandem::demos::train);
}
