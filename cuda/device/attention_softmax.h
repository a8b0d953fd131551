// The softmax of a block of queries' scores, and its gradient. The rows are
// [B, K, queries, H / K], for K heads of keys.

template <class T, class Mask>
struct Arguments {
  alignas(8) T* scores;              // [rows, keys]
  alignas(8) T* slopes;              // [rows, keys], in the backward pass.
  alignas(8) T* statistics;          // [B, H, 2, L], in the forward pass.
  alignas(8) const UInt64* rng_key;  // Null without dropout.
  alignas(8) const UInt64* rng_counter;
  alignas(8) const Mask* mask;  // [B, H, L, S], or null.
  alignas(8) Int64 batch_stride;
  alignas(8) Int64 head_stride;
  alignas(8) Int64 query_stride;
  alignas(8) Int64 key_stride;
  alignas(8) T scale;
  alignas(8) T dropout;
  alignas(8) T boost;  // The factor on the weights that dropout keeps.
  alignas(8) int causal;
  alignas(8) int heads;
  alignas(8) int group;  // H / K
  alignas(8) int all_queries;
  alignas(8) int all_keys;
  alignas(8) int first_query;
  alignas(8) int queries;
  alignas(8) int keys;  // Those that any query of the block can see.
  alignas(8) int rows;
};

template <class T, class Mask>
class ScoreRow {
 public:
  // Replaces each product of the query and a key with exp(score - peak).
  __device__ ScoreRow(const Arguments<T, Mask>& a, int row)
      : terms(a.scores + Int64{row} * a.keys),
        head(row / a.group / a.queries * a.group + row % a.group),
        query(a.first_query + row / a.group % a.queries),
        a_(a) {
    find_scores();
    T sum = 0;
    for (int key = own_lane(); key < a.keys; key += kWarp) {
      const T term = exp(terms[key] - peak);
      terms[key] = term;
      sum += term;
    }
    sum = warp_sum(sum);
    share = sum == 0 ? 0 : 1 / sum;
    if (a.rng_key != nullptr) {
      rng_key_ = *a.rng_key;
      first_draw_ =
          *a.rng_counter + (Int64{head} * a.all_queries + query) * a.all_keys;
    }
  }

  // What dropout multiplies a weight by. The draws are the CPU's.
  __device__ T kept(int key) const {
    return a_.rng_key == nullptr ||
                   op_uniform<T>(rng_key_, first_draw_ + key) >= a_.dropout
               ? a_.boost
               : 0;
  }

  T* const terms;
  const int head;  // Counted across the batch.
  const int query;
  T peak;   // The largest score, or 0 if the query sees no key.
  T share;  // One over the sum of the terms, or 0 if it sees none.

 private:
  __device__ void find_scores() {
    const Mask* mask =
        a_.mask != nullptr
            ? a_.mask + row_offset(a_, head / a_.heads, head % a_.heads, query)
            : nullptr;
    peak = negative_infinity<T>();
    for (int key = own_lane(); key < a_.keys; key += kWarp) {
      T score = terms[key] * a_.scale;
      if (mask != nullptr) {
        score += bias_of<T>(mask[key * a_.key_stride]);
      }
      score = a_.causal != 0 && key > query ? negative_infinity<T>() : score;
      terms[key] = score;
      peak = op_maximum(peak, score);
    }
    peak = warp_max(peak);
    peak = peak == negative_infinity<T>() ? 0 : peak;
  }

  const Arguments<T, Mask>& a_;
  UInt64 rng_key_ = 0, first_draw_ = 0;
};

// Turns `scores` from Q K^T into the weights of the values.
template <class T, class Mask>
__device__ void weigh_keys(const Arguments<T, Mask>& a) {
  if (own_row() >= a.rows) {
    return;
  }
  const ScoreRow<T, Mask> row(a, own_row());
  for (int key = own_lane(); key < a.keys; key += kWarp) {
    row.terms[key] *= row.share * row.kept(key);
  }
  if (own_lane() == 0) {
    T* peak = a.statistics + Int64{row.head} * 2 * a.all_queries + row.query;
    *peak = row.peak;
    peak[a.all_queries] = row.share;
  }
}

// The same, and it turns `slopes` from the gradient of those weights into the
// gradient of Q K^T.
template <class T, class Mask>
__device__ void differentiate_weights(const Arguments<T, Mask>& a) {
  if (own_row() >= a.rows) {
    return;
  }
  const ScoreRow<T, Mask> row(a, own_row());
  T* slopes = a.slopes + Int64{own_row()} * a.keys;
  T mean = 0;
  for (int key = own_lane(); key < a.keys; key += kWarp) {
    mean += row.terms[key] * row.kept(key) * slopes[key];
  }
  mean = warp_sum(mean) * row.share;
  for (int key = own_lane(); key < a.keys; key += kWarp) {
    const T weight = row.terms[key] * row.share;
    const T kept = row.kept(key);
    slopes[key] = weight * (slopes[key] * kept - mean) * a.scale;
    row.terms[key] = weight * kept;
  }
}
