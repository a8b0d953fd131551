#include "compiler/backward/recomputations.h"

#include <utility>

namespace tandem::internal::compiler {

void Recomputations::add(const std::shared_ptr<Recomputation>& recomputation,
                         Arguments& arguments) {
  std::unique_lock lock(recomputation->mutex, std::try_to_lock);
  if (!lock.owns_lock()) {
    arguments.obstacle = "another thread is recomputing what it saved";
    return;
  }
  if (recomputation->is_done()) {
    return;
  }
  Key& key = arguments.key;
  const int number = numbers_.number(recomputation.get());
  key.push_back(-3 - number);  // No array's first word is that low.
  if (number < std::ssize(entries_)) {
    return;
  }
  entries_.push_back({recomputation, std::move(lock),
                      static_cast<int>(arguments.scalars.size())});
  key.insert(key.end(),
             {std::ssize(recomputation->key), std::ssize(recomputation->inputs),
              std::ssize(recomputation->stand_ins)});
  key.insert(key.end(), recomputation->key.begin(), recomputation->key.end());
  for (const auto& [value, input] : recomputation->inputs) {
    key.push_back(Fields::pack(input.has_changed(),
                               input.array.storage()->pending(), value));
    arguments.add(input.array);
  }
  for (const auto& [value, stand_in] : recomputation->stand_ins) {
    key.push_back(value);
    const std::shared_ptr<Storage> blank = stand_in.lock();
    arguments.add_blank(stand_ins_.emplace_front(
        blank != nullptr ? Array::whole(blank) : Array()));
  }
  for (const Scalar scalar : recomputation->scalars) {
    arguments.add(scalar);
  }
}

int Recomputations::first_scalar(const Node& member) {
  for (const Node::Saved& saved : member.saved()) {
    if (saved.recomputation != nullptr && !saved.recomputation->is_done()) {
      return entries_[numbers_.number(saved.recomputation.get())].first_scalar;
    }
  }
  return 0;
}

std::vector<int> Recomputations::done() const {
  std::vector<int> numbers;
  for (int number = 0; number < std::ssize(entries_); ++number) {
    if (entries_[number].recomputation->is_done()) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

void Recomputations::mark_done(const std::vector<int>& numbers) {
  for (const int number : numbers) {
    entries_[number].recomputation->mark_done();
  }
}

}  // namespace tandem::internal::compiler
