#include "python/bindings/table.h"

#include <set>

#include "absl/base/no_destructor.h"
#include "autograd/ops/in_place.h"

namespace tandem::python {
namespace {

constinit const Rows* last_rows = nullptr;

}  // namespace

Rows::Rows(Places places, void (*add)(Table&)) noexcept
    : places(places), add(add), next(std::exchange(last_rows, this)) {}

std::vector<std::string> Row::parameters() const {
  std::vector<std::string> all(1);
  int depth = 0;  // A default may be a tuple.
  for (const char c : signature.substr(signature.find('('))) {
    depth -= c == ')' ? 1 : 0;
    if (depth == 1 && c == ',') {
      all.emplace_back();
    } else if (depth > 0 && c != ' ') {
      all.back() += c;
    }
    depth += c == '(' ? 1 : 0;
  }
  std::erase(all, "");
  return all;
}

void Table::add(const Row& row) {
  for (Places place = 1; place <= places_; place *= 2) {
    if ((places_ & place) != 0) {
      entries_[{place, row.name()}].push_back(row);
    }
  }
}

const char* Table::intern(const std::string& signature) {
  static absl::NoDestructor<std::set<std::string>> names;
  return names->insert(Row{signature}.name()).first->c_str();
}

Table::Entries collect_rows() {
  std::vector<const Rows*> lists;
  for (const Rows* rows = last_rows; rows != nullptr; rows = rows->next) {
    lists.insert(lists.begin(), rows);
  }
  Table::Entries entries;
  for (const Rows* rows : lists) {
    Table table(rows->places, entries);
    rows->add(table);
  }
  return entries;
}

Tensor in_place(const char* name, T target, const std::function<Tensor(T)>& op,
                bool reads_tracked) {
  return internal::update_with(name, target, op, reads_tracked);
}

}  // namespace tandem::python
