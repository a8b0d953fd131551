// Carts that each balance a pole (Barto, Sutton and Anderson, 1983), under the
// rules of Gym's CartPole-v1. Every step earns a reward of 1. An episode ends
// when the pole leans 12 degrees or the cart leaves the track, or is cut short
// after 500 steps. That cart then starts another.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "tandem.h"

namespace tandem::demos {

// It is a module so that a checkpoint can hold its buffers.
class CartPoles : public nn::Module {
 public:
  explicit CartPoles(int64_t count)
      : states_(add_buffer("states", near_rest(count))),
        ages_(add_buffer("ages", zeros({count}, {DType::kFloat64}))),
        returns_(add_buffer("returns", zeros({100}, {DType::kFloat64}))) {}

  // [count, 4]: the place and speed of each cart, and those of its pole.
  Tensor observe() const { return states_.to(DType::kFloat32); }

  struct Outcome {
    Tensor next;   // Where the step led, before any new episode.
    Tensor fell;   // bool [count].
    Tensor ended;  // It fell, or was cut short.
  };

  // An action is 0 to push left, or 1 to push right.
  Outcome step(const Tensor& actions) {
    const std::vector<int64_t> pushes = actions.to_vector<int64_t>();
    const int64_t count = states_.size(0);
    std::vector<bool> fell(count), ended(count);
    for (int64_t i = 0; i < count; ++i) {
      fell[i] = move(states_.data_ptr<double>() + 4 * i, pushes.at(i));
    }
    const Tensor next = observe();
    for (int64_t i = 0; i < count; ++i) {
      double& age = ages_.data_ptr<double>()[i];
      ended[i] = ++age >= 500 || fell[i];
      if (ended[i]) {
        returns_.copy_(returns_.roll(1))[0].fill_(age);
        age = 0;
        states_[i].copy_(near_rest(1)[0]);
      }
    }
    return {next, tensor(fell, {count}), tensor(ended, {count})};
  }

  // Of the last 100 episodes, or of as many as have ended.
  double mean_return() const {
    return (returns_.sum() / (returns_ > 0).sum().clamp_min(1)).item<double>();
  }
  bool is_solved() const {
    return returns_[-1].item<double>() > 0 && mean_return() >= 475;
  }

 private:
  static Tensor near_rest(int64_t count) {
    return rand({count, 4}, {DType::kFloat64}) * 0.1 - 0.05;
  }

  // One step of Euler's method. Returns whether the pole or the cart is lost.
  static bool move(double* state, int64_t push) {
    constexpr double kGravity = 9.8, kMass = 1.1, kPoleMass = 0.1;
    constexpr double kHalfLength = 0.5, kSeconds = 0.02;
    double &x = state[0], &speed = state[1];
    double &angle = state[2], &spin = state[3];
    const double sine = std::sin(angle), cosine = std::cos(angle);
    const double force = push == 1 ? 10 : -10;
    const double pull =
        (force + kPoleMass * kHalfLength * spin * spin * sine) / kMass;
    const double spin_change =
        (kGravity * sine - cosine * pull) /
        (kHalfLength * (4.0 / 3 - kPoleMass * cosine * cosine / kMass));
    const double speed_change =
        pull - kPoleMass * kHalfLength * spin_change * cosine / kMass;
    x += kSeconds * speed;
    speed += kSeconds * speed_change;
    angle += kSeconds * spin;
    spin += kSeconds * spin_change;
    return std::abs(x) > 2.4 || std::abs(angle) > 12 * std::numbers::pi / 180;
  }

  Tensor states_, ages_;
  Tensor returns_;  // The latest first, and 0 where there is none yet.
};

}  // namespace tandem::demos
