// The gradient of cross_entropy.h's losses: each row's softmax less its target,
// times the gradient of its loss. It reads the logits once, and writes once.

template <class T, class Index>
struct Arguments {
  alignas(8) const T* logits;
  alignas(8) const Int64* labels;
  alignas(8) const Wide<T>* statistics;
  alignas(8) const Wide<T>* loss_gradients;
  alignas(8) T* out;
  alignas(8) Index count;
  alignas(8) Divisor<Index> packs;  // Enough for a row at any phase.
  alignas(8) Index classes;
  alignas(8) Index pitch;
  alignas(8) Index out_pitch;
  alignas(8) Wide<T> label_target;  // The probabilities that are aimed at.
  alignas(8) Wide<T> other_target;
};

// A thread for each pack.
template <class T, class Index>
__device__ void cross_entropy_grad(const Arguments<T, Index>& a) {
  constexpr int kWidth = 16 / sizeof(T);
  const auto number = thread_number<Index>();
  if (number >= a.count) {
    return;
  }
  const Index row = number / a.packs;
  T* out = a.out + row * a.out_pitch;
  const Index i = number % a.packs * kWidth - phase_of<kWidth>(out);
  const auto span = Span<kWidth>::at(i, a.classes);
  auto pack = load(a.logits + row * a.pitch + i, 1, span);
  const Wide<T> peak = a.statistics[2 * row], total = a.statistics[2 * row + 1];
  const Wide<T> factor = a.loss_gradients[row] / total;
  const auto label_lane = Index(a.labels[row] - i);
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) {
    const Wide<T> target = lane == label_lane ? a.label_target : a.other_target;
    pack.lanes[lane] = op_copy<T>(
        (exp(widened(pack.lanes[lane]) - peak) - target * total) * factor);
  }
  store(out + i, pack, 1, span);
}
