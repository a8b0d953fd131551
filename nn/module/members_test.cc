// A module follows its members: those that are assigned to, those that were
// never added, and those that clone() meets.
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

// Each way to keep a registered tensor in a member.
struct Forms : Module {
  Forms() : listed(add_buffer("listed", zeros({1}))) {
    in_body = add_buffer("in_body", zeros({1}));
    passed = zeros({1});
    add_buffer("passed", passed);
    const Tensor local = add_buffer("later", zeros({1}));
    later = local;
    optional = add_buffer("optional", zeros({1}));
    list.push_back(add_parameter("in_list", zeros({1})));
    last = add_buffer("last", zeros({1}));
  }

  Tensor initialised = add_buffer("initialised", zeros({1}));
  Tensor alias = initialised;
  Tensor listed, in_body, passed, later, last;
  std::optional<Tensor> optional;
  Tensors list;
};

void expect_follows(Forms& forms, double value) {
  for (Tensor* member : {&forms.initialised, &forms.listed, &forms.in_body,
                         &forms.passed, &forms.last, &*forms.optional}) {
    *member = full({1}, value);
  }
  forms.alias = full({1}, -1.0);
  const StateDict state = forms.state_dict();
  for (const char* key :
       {"initialised", "listed", "in_body", "passed", "last", "optional"}) {
    EXPECT_TRUE(holds(state.at(key), {value})) << key;
  }
  forms.later = full({1}, value);
  EXPECT_TRUE(holds(forms.state_dict().at("later"), {value}));
}

TEST(Members, AnOptionalThatIsResetHoldsNothing) {
  Forms forms;
  forms.optional = *forms.optional + 1;
  forms.optional.reset();
  EXPECT_FALSE(forms.state_dict().contains("optional"));
}

TEST(Members, AssignmentRegistersWhereverTheModuleLives) {
  for (int again = 0; again < 3; ++again) {  // Over the last one's bytes.
    Forms on_stack;
    expect_follows(on_stack, 1);
    Forms moved = std::move(on_stack);
    expect_follows(moved, 2);
    Forms copy = clone(moved);
    EXPECT_TRUE(holds(copy.in_body, {2}));
    expect_follows(copy, 3);
    EXPECT_TRUE(holds(moved.state_dict().at("last"), {2}));
    expect_follows(*std::make_unique<Forms>(), 4);
    ModuleList<Forms> parent;
    expect_follows(parent.append(Forms()), 5);
  }
  EXPECT_TRUE(fails_with("still holds it",
                         [] { Forms().set_parameter("in_list", ones({1})); }));
}

TEST(Members, OfAnAbstractOrASecondBaseClass) {
  struct Other {
    virtual ~Other() = default;
    double number = 0;
  };
  struct Abstract : Layer {
    Abstract() { EXPECT_EQ(parameters().size(), 1); }
    Tensor gain = add_parameter("gain", ones({}));
  };
  struct alignas(64) Whole : Other, Abstract {
    Tensor forward(const Tensor& x) const override { return x * gain; }
  };
  const auto whole = std::make_unique<Whole>();
  whole->gain = full({}, 3.0);
  EXPECT_TRUE(holds(whole->parameters()[0], {3}));
}

TEST(Members, ARunningMeanIsSavedLoadedAndConvertedInBothModes) {
  for (const bool enabled : {false, true}) {
    struct Normalizer : Module {
      Tensor mean = add_buffer("mean", zeros({2}));
    } normalizer;
    auto update = compile(
        [&](const Tensor& x) {
          normalizer.mean = 0.9 * normalizer.mean + 0.1 * x.mean(0);
        },
        {.enabled = enabled});
    for (int i = 0; i < 50; ++i) {
      update(full({4, 2}, 5.0, {.requires_grad = true}));
    }
    EXPECT_TRUE(
        holds(normalizer.state_dict().at("mean"), {4.97423, 4.97423}, 1e-5));
    normalizer.to(DType::kFloat64);
    EXPECT_EQ(normalizer.mean.dtype(), DType::kFloat64);
    normalizer.load_state_dict({{"mean", ones({2})}});
    EXPECT_TRUE(holds(normalizer.mean, {1, 1}));
  }
}

TEST(Members, AnAssignedWeightTrainsUnlessItIsFrozen) {
  for (const Tensor& pretrained :
       {ones({2, 1}), rand({2, 1}).fill_(1), tensor({1, 1}, {2, 1}),
        randn({2, 1}).fill_(1), ones({2, 1}).requires_grad_()}) {
    Embedding table(2, 1);
    table.weight = pretrained;
    table(arange(2)).sum().backward();
    optim::SGD(table.parameters(), {.lr = 0.25}).step();
    EXPECT_TRUE(holds(table.state_dict().at("weight"), {0.75, 0.75}));
  }
  Embedding table(2, 1);
  table.weight = ones({2, 1});
  table.weight.requires_grad_(false);
  EXPECT_FALSE(table.parameters()[0].requires_grad());
  table.weight = ones({2, 1}).requires_grad_() * 2;
  EXPECT_TRUE(
      fails_with("\"weight\" has a history", [&] { table.parameters(); }));
}

TEST(Members, AssignmentTiesRemovesAndAdds) {
  struct Net : Module {
    Embedding& table = add_module("table", Embedding(3, 2));
    Linear& head = add_module("head", Linear(2, 3));
  } net;
  net.head.weight = net.table.weight;
  net.head.bias = Tensor();
  EXPECT_EQ(net.parameters().size(), 1);
  const Net copy = clone(net);
  EXPECT_TRUE(copy.head.weight.is_same(copy.table.weight));
  EXPECT_FALSE(copy.head.bias.defined());

  MultiheadAttention attention(2, 1, {.bias = false});
  attention.in_proj_bias = zeros({6});
  EXPECT_TRUE(attention.get_parameter("in_proj_bias").requires_grad());
  struct OwnBias : Linear {
    OwnBias() : Linear(2, 2, {.bias = false}) {}
    Tensor own = add_parameter("bias", full({1}, 7.0));
  };
  const Linear sliced = OwnBias();
  EXPECT_TRUE(holds(sliced.state_dict().at("bias"), {7}));
}

struct Forgetful : Layer {
  Tensor forward(const Tensor& x) const override { return up(base(x)); }

  Linear& base = add_module("base", Linear(2, 2));
  Linear up{2, 3};
};

TEST(Members, ALayerThatWasNeverAddedIsAnError) {
  const Forgetful alone;
  const char* cause = "Linear(in_features=2, out_features=3, bias=True) was";
  EXPECT_TRUE(fails_with(cause, [&] { alone(ones({2})); }));
  EXPECT_TRUE(fails_with("add_module", [&] { alone.parameters(); }));
  EXPECT_TRUE(fails_with(cause, [] { Sequential(Forgetful()).state_dict(); }));
  struct Plain : Module {
    std::optional<Sequential> norm{BatchNorm1d(2, {.affine = false})};
  };
  EXPECT_TRUE(fails_with("add_module", [] { Plain().to(DType::kFloat64); }));
}

TEST(Members, OtherLayersAreNoErrorAndFollowTheMode) {
  struct Student : Layer {
    explicit Student(const Linear& teacher) : teacher(teacher) {}
    Tensor forward(const Tensor& x) const override {
      return dropout(relu(x)) + 0 * teacher(x) * Linear(1, 1)(x);
    }
    const Linear& teacher;
    ReLU relu;
    Dropout dropout{1};
  };
  struct {
    Linear before{1, 1};
    Student student{before};
    Linear after{1, 1};
  } neighbours;
  Student& student = neighbours.student;
  EXPECT_TRUE(student.parameters().empty());
  EXPECT_TRUE(holds(student(ones({1})), {0}));
  student.eval();
  EXPECT_TRUE(holds(student(ones({1})), {1}));
  EXPECT_TRUE(holds(clone(student, neighbours.before)(ones({1})), {1}));
  EXPECT_TRUE(neighbours.after.is_training());
}

TEST(Clone, CopiesHooks) {
  struct Hooked : Identity {
    Hooked() {
      register_forward_hook([](auto&, auto&, auto& y) { return y + 1; });
    }
  };
  Sequential net(Hooked{});
  const HookHandle doubling =
      net[0].register_forward_hook([](auto&, auto&, auto& y) { return 2 * y; });
  net.register_forward_pre_hook([](auto&, auto& x) { return x + 2; });
  const Sequential copy = clone(net);
  doubling.remove();
  EXPECT_TRUE(holds(copy(ones({1})), {8}));
  EXPECT_TRUE(holds(clone(net)(ones({1})), {4}));
}

struct Tempered : Layer {
  Tensor forward(const Tensor& x) const override { return x / temperature; }

  bool is_warm = true;
  float temperature = 1;
  std::string name = "short";
  std::vector<int64_t> sizes{1, 2};
  std::optional<double> unset;
};

TEST(Clone, CopiesAPlainMemberThatHasChangedOrThrows) {
  Tempered alone;
  alone.temperature = 4;
  EXPECT_TRUE(fails_with("copy_members_from", [&] { clone(alone); }));
  Sequential net;
  Tempered& child = net.append(Tempered());
  EXPECT_TRUE(holds(clone(net)(ones({1})), {1}));
  EXPECT_TRUE(holds(clone(child)(ones({1})), {1}));
  child.is_warm = false;
  EXPECT_TRUE(fails_with("Tempered at 0", [&] { clone(net); }));
  Tempered warmed;
  warmed.temperature = 4;
  const Sequential adopter(std::move(warmed));
  EXPECT_TRUE(fails_with("copy_members_from", [&] { clone(adopter); }));

  struct Copied : Tempered {
    void copy_members_from(const Module& original) override {
      temperature = static_cast<const Copied&>(original).temperature;
    }
  } copied;
  copied.temperature = 4;
  EXPECT_TRUE(holds(clone(copied)(ones({1})), {0.25}));
}

}  // namespace
}  // namespace tandem::nn
