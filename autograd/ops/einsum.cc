// einsum: each pair of operands is permuted into one batched matmul.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "autograd/ops/common.h"

namespace tandem {
namespace {

// A label for each dimension. It is a letter, or for the dimensions of an
// ellipsis a digit, counted from its end so that they broadcast.
using Labels = std::string;

bool has(std::string_view labels, char label) {
  return labels.find(label) != Labels::npos;
}

Labels ellipsis_of(int64_t rank) {
  Labels labels;
  while (rank-- > 0) {
    labels += static_cast<char>('0' + rank);
  }
  return labels;
}

struct Term {
  int64_t dim_of(char label) const {
    return static_cast<int64_t>(labels.find(label));
  }
  int64_t size_of(char label) const { return x.size(dim_of(label)); }

  Shape sizes_of(const Labels& some) const {
    Shape sizes;
    for (const char label : some) {
      sizes.push_back(size_of(label));
    }
    return sizes;
  }

  Tensor ordered(const Labels& order) const {
    Dims dims;
    for (const char label : order) {
      dims.push_back(dim_of(label));
    }
    return x.permute(dims);
  }

  // With a dimension for each of three runs of labels.
  Tensor matrices(const Labels& batch, const Labels& rows,
                  const Labels& columns) const {
    const auto count = [&](const Labels& run) {
      return internal::numel(sizes_of(run));
    };
    return ordered(batch + rows + columns)
        .reshape({count(batch), count(rows), count(columns)});
  }

  // Sums over the labels that are not `wanted`.
  void keep(const Labels& wanted) {
    Dims dims;
    for (int64_t d = 0; d < std::ssize(labels); ++d) {
      if (!has(wanted, labels[d])) {
        dims.push_back(d);
      }
    }
    x = dims.empty() ? x : x.sum(dims);
    std::erase_if(labels, [&](char label) { return !has(wanted, label); });
  }

  Tensor x;
  Labels labels;
};

// Multiplies, and sums over the labels that are not needed `later`.
Term contract(Term a, Term b, const Labels& later) {
  a.keep(b.labels + later);
  b.keep(a.labels + later);
  Labels batch, left, summed, right;
  for (const char label : a.labels) {
    (!has(b.labels, label) ? left
     : has(later, label)   ? batch
                           : summed) += label;
  }
  std::ranges::copy_if(b.labels, std::back_inserter(right),
                       [&](char label) { return !has(a.labels, label); });
  Shape shape = a.sizes_of(batch + left);
  std::ranges::copy(b.sizes_of(right), std::back_inserter(shape));
  const Tensor rows = a.matrices(batch, left, summed);
  const Tensor columns = b.matrices(batch, summed, right);
  return {
      (summed.empty() ? rows * columns : matmul(rows, columns)).reshape(shape),
      batch + left + right};
}

class Equation {
 public:
  Equation(std::string_view text, const std::vector<Tensor>& operands)
      : text_(text) {
    std::string compact(text);
    std::erase(compact, ' ');
    const std::vector<std::string> sides =
        absl::StrSplit(compact, absl::MaxSplits("->", 1));
    const std::vector<std::string> inputs = absl::StrSplit(sides[0], ',');
    if (inputs.size() != operands.size()) {
      fail("is for ", inputs.size(), " operands, but there are ",
           operands.size());
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      add_input(inputs[i], operands[i]);
    }
    output =
        sides.size() == 2 ? parse(sides[1], ellipsis_rank_) : implied_output();
    for (const char label : output) {
      if (!sizes_.contains(label) || std::ranges::count(output, label) > 1) {
        fail("has '", label, "' in its output twice, or in no input");
      }
    }
    for (Term& term : terms) {
      for (int64_t d = term.x.dim() - 1; d >= 0; --d) {
        if (term.x.size(d) != sizes_[term.labels[d]]) {  // It broadcasts.
          term.x = term.x.squeeze(d);
          term.labels.erase(d, 1);
        }
      }
    }
  }

  std::vector<Term> terms;  // No label repeats, and each has one size.
  Labels output;

 private:
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    internal::fail("einsum: \"", text_, "\" ", parts...);
  }

  Labels parse(const std::string& subscripts, int64_t ellipsis_rank) const {
    const size_t dots = subscripts.find("...");
    Labels labels = subscripts;
    if (dots != Labels::npos) {
      labels.erase(dots, 3);
    }
    if (!std::ranges::all_of(labels, absl::ascii_isalpha)) {
      fail("may have only letters and one \"...\" in \"", subscripts, "\"");
    }
    return dots != Labels::npos
               ? labels.insert(dots, ellipsis_of(ellipsis_rank))
               : labels;
  }

  void add_input(const std::string& subscripts, const Tensor& x) {
    const Shape& shape = array_of(x, "einsum").shape();
    const int64_t unnamed = x.dim() - std::ssize(parse(subscripts, 0));
    Term term{x, parse(subscripts, unnamed)};
    if (term.labels.size() != shape.size()) {
      fail("has \"", subscripts, "\" for an operand of shape ", shape);
    }
    ellipsis_rank_ = std::max(ellipsis_rank_, unnamed);
    for (size_t d = 0; d < shape.size(); ++d) {
      const char label = term.labels[d];
      int64_t& size = sizes_.try_emplace(label, 1).first->second;
      if ((size != 1 && shape[d] != 1 && size != shape[d]) ||
          shape[d] != term.size_of(label)) {
        fail("has size ", size, " and size ", shape[d], " for dimension ", d,
             " of the operand of shape ", shape);
      }
      size = size == 1 ? shape[d] : size;
    }
    all_labels_ += term.labels;
    for (const char label : Labels(term.labels)) {
      const int64_t first = term.dim_of(label),
                    last = static_cast<int64_t>(term.labels.rfind(label));
      if (first != last) {
        term.x = term.x.diagonal({0, first, last});
        term.labels.erase(last, 1).erase(first, 1) += label;
      }
    }
    terms.push_back(term);
  }

  // The ellipsis, and then the letters that occur once, in order.
  Labels implied_output() const {
    Labels labels = ellipsis_of(ellipsis_rank_);
    for (const auto& [label, size] : sizes_) {
      if (absl::ascii_isalpha(label) &&
          std::ranges::count(all_labels_, label) == 1) {
        labels += label;
      }
    }
    return labels;
  }

  std::string_view text_;
  std::map<char, int64_t> sizes_;
  Labels all_labels_;
  int64_t ellipsis_rank_ = 0;
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  if (is_autocast_enabled()) {
    Tensors ready;
    for (const Tensor& operand : operands) {
      ready.push_back(autocast_operand("einsum", operand));
    }
    const AutocastGuard off(DType::kFloat32);
    return einsum(equation, ready);
  }
  const Equation parsed(equation, operands);
  Term result = parsed.terms[0];
  for (size_t next = 1; next < parsed.terms.size(); ++next) {
    Labels later = parsed.output;
    for (size_t i = next + 1; i < parsed.terms.size(); ++i) {
      later += parsed.terms[i].labels;
    }
    result = contract(result, parsed.terms[next], later);
  }
  result.keep(parsed.output);
  return result.ordered(parsed.output);
}

}  // namespace tandem
