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
  alignas(8) Divisor<Index> threads;  // Of a row.
  alignas(8) Index classes;
  alignas(8) Index pitch;
  alignas(8) Index out_pitch;
  alignas(8) Wide<T> label_target;  // The probabilities that are aimed at.
  alignas(8) Wide<T> other_target;
};

// A thread has `kPacks` packs of a row, and loads them all before it stores.
template <int kPacks, class T, class Index>
__device__ void cross_entropy_grad(const Arguments<T, Index>& a) {
  constexpr int kWidth = 16 / sizeof(T);
  const auto number = thread_number<Index>();
  if (number >= a.count) {
    return;
  }
  const Index row = number / a.threads;
  T* out = a.out + row * a.out_pitch;
  const Index first = number % a.threads * kWidth - phase_of<kWidth>(out);
  const Index step = a.threads * kWidth;
  Pack<T, kWidth> packs[kPacks];
#pragma unroll
  for (int n = 0; n < kPacks; ++n) {
    const Index i = first + n * step;
    packs[n] =
        load(a.logits + row * a.pitch + i, 1, Span<kWidth>::at(i, a.classes));
  }
  const Wide<T> peak = a.statistics[2 * row], total = a.statistics[2 * row + 1];
  const Wide<T> factor = a.loss_gradients[row] / total;
  const Wide<T> label_target = a.label_target * total;
  const Wide<T> other_target = a.other_target * total;
  const auto label = Index(a.labels[row]);
#pragma unroll
  for (int n = 0; n < kPacks; ++n) {
    const Index i = first + n * step;
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      T& x = packs[n].lanes[lane];
      const Wide<T> target = lane == label - i ? label_target : other_target;
      x = op_copy<T>((exp_for<T>(widened(x) - peak) - target) * factor);
    }
    store(out + i, packs[n], 1, Span<kWidth>::at(i, a.classes));
  }
}
