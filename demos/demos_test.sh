#!/usr/bin/env bash
# Runs each demo as a user would, for a few steps, on a small data set.
set -euo pipefail

# shellcheck source=tests/checks.sh
source tests/checks.sh
demos=$PWD/demos
cd "$TEST_TMPDIR"

make_idx_data

for gan in dcgan wgan_gp; do
  "$demos/$gan" --device=cpu --data=data --epochs=3 --out="$gan/compiled" >log
  # One plan for the first step, one for a whole batch and one for a short one.
  expect_in log "calls: 6, compilations: 3,"
  expect_in log "Training on cpu"
  expect_in log "graph breaks: 0"
  expect_in "$gan/compiled/samples.png" PNG
  expect_in "$gan/compiled/samples.npy" "(2000, 1, 28, 28"
  expect_in "$gan/compiled/generator.onnx" ConvTranspose
  for tag in d_loss g_loss samples PNG; do
    expect_in "$gan"/compiled/events.out.tfevents.* $tag
  done
  expect_in "$gan/compiled/losses.svg" "<polyline"
  expect_in "$gan/compiled/metrics.csv" "step,epoch,d_loss,g_loss"
  [[ $(tail -n 1 "$gan/compiled/metrics.csv") == 6,3,* ]] || fail "$gan ran other than 6 steps"
  "$demos/$gan" --device=cpu --data=data --steps=6 --mode=eager --out="$gan/eager" >log
  cmp "$gan"/{compiled,eager}/metrics.csv
done
"$demos/dcgan" --device=cpu --data=data --steps=6 --seed=1 --out=reseeded >log
if cmp -s {dcgan/compiled,reseeded}/samples.npy; then fail "--seed changes nothing"; fi

# A run that stops, by its --steps or by a signal, goes on to the same end.
dcgan=("$demos/dcgan" --device=cpu --data=data)
"${dcgan[@]}" --steps=3 --out=resumed >log
"${dcgan[@]}" --resume --steps=6 --out=resumed >log
expect_in log "Resumed after step 3"
for file in samples.npy metrics.csv checkpoint.safetensors; do
  cmp {dcgan/compiled,resumed}/$file
done
for signal in INT:130 TERM:143 KILL:137; do
  out=${signal%:*} status=0
  "${dcgan[@]}" --steps=100000 --checkpoint_every=1 --out="$out" >log &
  wait_for "$out/metrics.csv"
  expect_error "$out is in use by another run" "${dcgan[@]}" --steps=1 --out="$out"
  kill -s "$out" $!
  wait $! || status=$?
  ((status == ${signal#*:})) || fail "status $status after SIG$out"
  steps=$(($(wc -l <"$out/metrics.csv") + 2))
  "${dcgan[@]}" --steps=$steps --out="$out" --resume >log
  "${dcgan[@]}" --steps=$steps --out=unbroken >log
  cmp {"$out",unbroken}/samples.npy
done
# The first of those runs into one folder still has its checkpoint.
cmp {INT/checkpoint,unbroken/checkpoint.1}.safetensors
expect_error "past the total of 2" "${dcgan[@]}" --resume=resumed --steps=2
expect_error "fresh/checkpoint.safetensors does not exist" "${dcgan[@]}" --resume --out=fresh
expect_error "does not fit the part" "${dcgan[@]}" --resume wgan_gp/compiled/checkpoint.safetensors

# Folders of pictures, whose colour is their class.
"$demos/test_data"
"$demos/dcgan" --device=cpu --data=colour --image_size=12 --steps=1 --out=gan >log
expect_in gan/samples.npy "(2000, 3, 12, 12)"
"$demos/dcgan" --device=cpu --data=grey --image_size=12 --steps=1 --out=gan >log
expect_in gan/samples.npy "(2000, 1, 12, 12)"
"$demos/classifier" --device=cpu --data=colour --steps=30 --out=classifier >log
expect_in log "Test accuracy: 100.00%"
expect_in classifier/model.onnx MaxPool
expect_in classifier/classes.txt "rosé wine"

finetune=("$demos/finetune" --device=cpu --data=colour --image_size=36 --out=tuned)
"${finetune[@]}" --weights=resnet.safetensors --steps=2 >log
expect_in log "graph breaks: 0"
"${finetune[@]}" --resume --steps=3 >log
expect_in tuned/model.safetensors '"shape":[2,512]'
expect_in tuned/model.onnx layer4.1.conv2.weight
expect_error "--weights must name" "${finetune[@]}"
expect_error "missing: layer1.0.conv1.weight" "${finetune[@]}" --weights=classifier/model.safetensors

# An unreadable picture is named, and a run goes on with it or without it.
truncate -s 60 "colour/rosé wine/3.png"
"$demos/dcgan" --device=cpu --data=colour --image_size=12 --steps=1 --out=gan >log 2>&1
expect_in log "rosé wine/3.png is cut off"
"${finetune[@]}" --resume --steps=4 >log 2>&1
expect_in log "rosé wine/3.png is cut off"
expect_in log "trained on 18 pictures, and there are now 17"
rm "colour/rosé wine/3.png"
"${finetune[@]}" --resume --steps=5 >log
expect_in log "Resumed after step 4"
mv colour/{grass,wheat}
expect_error '"grass", "rosé wine", but --data has "rosé wine", "wheat"' "${finetune[@]}" --resume
mv colour/{wheat,grass}
mkdir empty
expect_error "found no pictures in" "$demos/dcgan" --data=empty

# Checkpoints that earlier releases wrote resume, and give the metrics that those
# gave. Only each file's start is kept: the header, counters and rates. The
# float32 weights and averages that followed are zeros here.
# Usage: resume_old DEMO BYTES FLAG...
resume_old() {
  mkdir "old_$1"
  gzip -dc "$demos/testdata/$1.start.gz" >"old_$1/checkpoint.safetensors"
  truncate -s "$2" "old_$1/checkpoint.safetensors"
  "$demos/$1" --device=cpu "${@:3}" --out="old_$1" --resume >log
  paste <(tr , '\n' <"$demos/testdata/$1.csv") <(tr , '\n' <"old_$1/metrics.csv") |
    awk 'NF != 2 || ($1 - $2) ^ 2 > 1e-8 * $1 ^ 2 { exit 1 }' ||
    fail "$1 resumed to other metrics: $(cat "old_$1/metrics.csv")"
}
# These are of e03f46c, and the next two of 25bc4b6.
for demo in classifier:8214192 dcgan:15752816 wgan_gp:15747704 finetune:134248368; do
  resume_old "${demo%:*}" "${demo#*:}" --data=data --image_size=36 --steps=4
done
printf 'a cat sat at a hat\r\n%.0s' {1..600} >"a text.txt"
resume_old gpt 10130232 --data="a text.txt" --steps=4
resume_old ppo 116004 --steps=2048

# Every label is 0, which a few steps are enough to learn.
"$demos/classifier" --device=cpu --data=data --steps=8 --out=classifier --profile >log
expect_in log "conv_weight_grad [64, 64, 14, 14] [64, 32, 14, 14]"
expect_in classifier/trace.json '"name":"matmul'
expect_in log "Test accuracy: 100.00%"

# Three rounds of PPO are the same with a stop between them, and more solve it.
ppo=("$demos/ppo" --device=cpu)
"${ppo[@]}" --steps=3072 --out=ppo/whole >log
expect_in log "Not solved after 3072 steps"
expect_in log "graph breaks: 0"
expect_in ppo/whole/model.onnx Tanh
expect_in ppo/whole/returns.svg "<polyline"
expect_in ppo/whole/events.out.tfevents.* mean_return
"${ppo[@]}" --steps=1024 --out=ppo/parts >log
"${ppo[@]}" --steps=3072 --out=ppo/parts --resume >log
cmp ppo/{whole,parts}/checkpoint.safetensors
"${ppo[@]}" --steps=1024 --out=ppo/eager --mode=eager >log
cmp <(head -n 2 ppo/whole/metrics.csv | cut -d, -f1,2) <(cut -d, -f1,2 ppo/eager/metrics.csv)
"${ppo[@]}" --resume=ppo/whole --out=ppo/solved >log
expect_in log "Solved after"
expect_error "--data does not apply" "${ppo[@]}" --data=data

# What follows "a" or " " depends on more than one byte. Given one, the entropy is 0.67.
gpt=("$demos/gpt" --device=cpu)
"${gpt[@]}" --data="a text.txt" --steps=150 --out=gpt >log
expect_in log "graph breaks: 0"
awk '/^Held-out loss:/ { own = $3 } /^Bigram/ { bigram = $3 }
  END { exit !(own > 0 && own < bigram && (bigram - 0.67) ^ 2 < 1e-4) }' log ||
  fail "gpt's loss should be below the bigram model's 0.67: $(cat log)"
expect_in gpt/model.onnx tokens.weight
expect_in gpt/events.out.tfevents.* held_out_loss
"${gpt[@]}" --steps=151 --out=gpt --resume >log
expect_in log "pieces of text, and there are now"
expect_error "must be a text file" "${gpt[@]}" --data=data
expect_error "save it as UTF-8" "${gpt[@]}" --data=gpt/model.safetensors

"$demos/alternating_backward" --device=cpu >log
[[ $(grep -c "The gradients equal eager's" log) == 8 ]] || fail "a comparison is missing"
expect_in log "from matmul, argument 0 -- detached"
expect_in log "edges to inputs 1, 2"
expect_in log "with slots for inputs 1, 2"
expect_in log "2 spliced in from the cache"

expect_error "--device" "$demos/dcgan" --device=tpu
expect_error "--mode" "$demos/dcgan" --mode=fast
expect_error "$PWD/nowhere" "$demos/dcgan" --data=nowhere
truncate -s 1000 data/train-images-idx3-ubyte
expect_error "train-images-idx3-ubyte is cut off" "$demos/dcgan" --data=data
