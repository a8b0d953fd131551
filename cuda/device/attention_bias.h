// Turns a mask into the bias that cuDNN's fused kernels add to the scores.
//
// Those keep one log-sum-exp for a query, which loses the sum beside a huge
// score, and they make no promise for a row of infinities. So the bias is
// finite, and its rows peak near 0. attention_blind.h then puts right the
// queries that see no key.

template <class Half, class Mask>
struct Arguments {
  alignas(8) Half* bias;  // [batch, heads, queries, keys]
  // For each row, its first visible key, or `keys`.
  alignas(8) int* first_seen;
  alignas(8) const Mask* mask;  // Of the bias's shape.
  alignas(8) Int64 batch_stride;
  alignas(8) Int64 head_stride;
  alignas(8) Int64 query_stride;
  alignas(8) Int64 key_stride;
  alignas(8) int causal;  // Whether row i of the mask hides the keys after i.
  alignas(8) int heads;
  alignas(8) int queries;
  alignas(8) int keys;
  alignas(8) int rows;
};

// The bias of a key that is hidden.
inline __device__ float hidden_bias(Float16 /*type*/) { return -65504; }
inline __device__ float hidden_bias(BFloat16 /*type*/) { return -0x1p50F; }

template <class Half, class Mask>
__device__ void make_bias(const Arguments<Half, Mask>& a) {
  // Subtracting a larger peak than this is exact for the entries within 32 of
  // it, and the others have no weight.
  constexpr float kMaxPeak = 64;
  const int row = own_row();
  if (row >= a.rows) {
    return;
  }
  const int query = row % a.queries;
  const int head = row / a.queries;
  const Mask* mask =
      a.mask + row_offset(a, head / a.heads, head % a.heads, query);
  const auto entry = [&](int key) {
    return a.causal != 0 && key > query
               ? negative_infinity<float>()
               : bias_of<float>(mask[key * a.key_stride]);
  };
  float peak = negative_infinity<float>();
  int first_seen = a.keys;
  for (int key = own_lane(); key < a.keys; key += kWarp) {
    const float bias = entry(key);
    peak = op_maximum(peak, bias);
    if (bias != negative_infinity<float>() && key < first_seen) {
      first_seen = key;
    }
  }
  peak = warp_max(peak);
  first_seen = -warp_max(-first_seen);
  const float shift = first_seen < a.keys && fabs(peak) > kMaxPeak ? peak : 0;
  for (int key = own_lane(); key < a.keys; key += kWarp) {
    a.bias[Int64{row} * a.keys + key] =
        op_copy<Half>(op_maximum(entry(key) - shift, hidden_bias(Half{})));
  }
  if (own_lane() == 0) {
    a.first_seen[row] = first_seen;
  }
}
