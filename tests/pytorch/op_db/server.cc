// Runs the calls that check.py sends, until its input ends.
//
// It first lists each row's name and parameters. A request is a list: the row's
// name, whether to compile, the arguments as (name, is_default, value), and a
// gradient or None for each output. The reply is an outcome, a message, the
// outputs, and the gradients of the arguments that require one.
#include <exception>
#include <iostream>
#include <map>
#include <string>

#include "tests/pytorch/op_db/rows.h"

namespace tandem::op_db {
namespace {

struct Reply {
  std::string outcome = "error", message;
  Tensors outputs, gradients;
};

Tensors gradients_of(const Tensors& outputs, const std::vector<Value>& upstream,
                     const Tensors& variables) {
  Tensors roots, seeds;
  for (size_t i = 0; i < outputs.size() && i < upstream.size(); ++i) {
    const Tensor& seed = upstream[i].tensor;
    if (seed.defined() && outputs[i].requires_grad() &&
        seed.shape() == outputs[i].shape()) {
      roots.push_back(outputs[i]);
      seeds.push_back(seed.to(outputs[i].dtype()));
    }
  }
  return roots.empty() || variables.empty()
             ? Tensors(variables.size())
             : grad(roots, variables, {.grad_outputs = seeds});
}

Reply answer(const Row& row, const Value& request, const Tensors& variables) {
  Arguments arguments;
  for (const Value& entry : request.items[2].items) {
    arguments.add(entry.items[0].text, entry.items[2],
                  entry.items[1].number.to<bool>());
  }
  Reply reply;
  const auto run = [&] {
    reply.outputs = row.call(arguments).tensors;
    try {
      reply.gradients =
          gradients_of(reply.outputs, request.items[3].items, variables);
      reply.outcome = "done";
    } catch (const Error& error) {
      reply.outcome = "backward_error";
      reply.message = error.what();
    }
  };
  try {
    try {
      compile(run, {.enabled = request.items[1].number.to<bool>()})();
    } catch (const Error& error) {
      reply = {"error", error.what()};
    }
    arguments.check_all_read();
  } catch (const Inexpressible& reason) {
    reply = {"inexpressible", reason.what()};
  } catch (const std::exception& error) {
    reply = {"crash", error.what()};
  }
  return reply;
}

void serve() {
  std::map<std::string, Row> rows;
  for (const std::vector<Row>& table : {tensor_rows(), nn_rows()}) {
    for (const Row& row : table) {
      rows.emplace(row.name, row);
      std::cout << row.name << ' ' << row.parameters << '\n';
    }
  }
  std::cout << '\n' << std::flush;
  while (!(std::cin >> std::ws).eof()) {
    Tensors variables;
    const Value request = read_value(std::cin, variables);
    const Reply reply =
        answer(rows.at(request.items[0].text), request, variables);
    std::cout << "list 4\n";
    write_text(std::cout, reply.outcome);
    write_text(std::cout, reply.message);
    write_tensors(std::cout, reply.outputs);
    write_tensors(std::cout, reply.gradients);
    std::cout.flush();
  }
}

}  // namespace
}  // namespace tandem::op_db

int main() {
  std::ios::sync_with_stdio(false);
  tandem::set_num_threads(1);
  tandem::set_warning_handler([](const tandem::Warning&) {});
  tandem::op_db::serve();
}
