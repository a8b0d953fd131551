// The results of the same programs in PyTorch's eager mode, in float32.
#include "tests/scenarios/scenario.h"

namespace tandem::test {

const std::map<std::string, Report>& pytorch_reports() {
  // clang-format off
  static const auto* const reports = new std::map<std::string, Report>{
    {"seed_conv", {
      {"gen_w.grad", Numbers{0.5, 0.27777779, -0.3888889, -0.3888889, 1,
          0.33333337, -0.3888889, -0.22222222, 0.55555558}},
      {"gen_b.grad", Numbers{0.11111113}},
      {"dis_w.grad", Numbers{0.40277779, 0.65277779, 0.79166669, 0.069444448,
          0.47222227, 0.625, -0.41666669, -0.055555582, 0.27777779}},
      {"dis_b.grad", Numbers{1}},
    }},
    {"seed_conv_detach_in_caller", {
      {"gen_w.grad", Numbers{0.5, 0.27777779, -0.3888889, -0.3888889, 1,
          0.33333337, -0.3888889, -0.22222222, 0.55555558}},
      {"gen_b.grad", Numbers{0.11111113}},
      {"dis_w.grad", Numbers{0.40277779, 0.65277779, 0.79166669, 0.069444448,
          0.47222227, 0.625, -0.41666669, -0.055555582, 0.27777779}},
      {"dis_b.grad", Numbers{1}},
    }},
    {"seed_matmul", {
      {"g.grad", Numbers{-0.25, -0.375, 0.25, 0.375}},
      {"d.grad", Numbers{0.40625, 0.4375, 0.40625, 0.4375}},
    }},
    {"seed_matmul_retain", {
      {"g.grad", Numbers{-0.25, -0.375, 0.25, 0.375}},
      {"d.grad", Numbers{0.40625, 0.4375, 0.40625, 0.4375}},
    }},
    {"seed_losses_returned", {
      {"1:g.grad", Numbers{-0.25, -0.375, 0.25, 0.375}},
      {"1:d.grad", "undefined"},
      {"2:g.grad", Numbers{-0.25, -0.375, 0.25, 0.375}},
      {"2:d.grad", Numbers{0.40625, 0.4375, 0.40625, 0.4375}},
    }},
    {"independent_outputs", {
      {"1:a.grad", Numbers{0.87758255, 0.54030234, -0.41614684}},
      {"1:b.grad", "undefined"},
      {"2:a.grad", Numbers{0.87758255, 0.54030234, -0.41614684}},
      {"2:b.grad", Numbers{3, 0.5, -1.5}},
    }},
    {"step_between_backwards", {
      {"a", Numbers{0.061208725, -1.2701511, 2.2080734}},
      {"a.grad", Numbers{0.87758255, 0.54030234, -0.41614684}},
      {"b.grad", Numbers{3, 0.5, -1.5}},
    }},
    {"upstream_already_freed", {
      {"a.grad", Numbers{1.6487212, 0.36787945, 7.3890562}},
      {"b.grad", Numbers{1.6487212, 0.36787945, 7.3890562}},
    }},
    {"shared_trunk_saves_nothing", {
      {"a.grad", Numbers{3.5838532, -0.76831114, 2.8153224}},
      {"b.grad", Numbers{3.5838532, -0.76831114, 2.8153224}},
    }},
    {"repeat_backward_saves_nothing", {
      {"a.grad", Numbers{2, 2, 2}},
      {"b.grad", Numbers{2, 2, 2}},
    }},
    {"grad_one_input_at_a_time", {
      {"da", Numbers{0.87758255, 0.54030234, -0.41614684}},
      {"db", Numbers{3, 0.5, -1.5}},
      {"a.grad", "undefined"},
      {"b.grad", "undefined"},
    }},
    {"dcgan_step_inside", {
      {"d", Numbers{0.24317072, 0.49765918, -0.54724967, 1.2728478}},
      {"g.grad", Numbers{0.071072698, 0.01579004, -0.045111928, 3.5216101e-05}},
      {"d.grad", Numbers{-0.11886238, -0.027928367, -0.22829829, -0.088095635}},
    }},
    {"dcgan_nets_compiled_apart", {
      {"1:g.grad", "undefined"},
      {"1:d.grad", Numbers{0.013658553, 0.0046816319, 0.094499364, 0.45430446}},
      {"2:g.grad", Numbers{0.071072698, 0.01579004, -0.045111928,
          3.5216101e-05}},
      {"2:d.grad", "undefined"},
    }},
    {"retain_on_later_call", {
      {"g.grad", Numbers{-1.6049335, -1.1765026, 0.84729218, -0.23408782}},
      {"d.grad", Numbers{2.4655218, -1.1534038, 4.5407596, 0.3013351}},
    }},
    {"unused_head_decays", {
      {"a", Numbers{-0.001291275, -1.1451511, 1.9580734}},
      {"b", Numbers{1.5, 0.25, -0.75}},
      {"a.grad", Numbers{0.87758255, 0.54030234, -0.41614684}},
      {"b.grad", "undefined"},
    }},
    {"unused_output_nan", {
      {"x.grad", Numbers{0, 2, 8}},
    }},
    {"detached_and_unused_inputs", {
      {"z.requires_grad", "false"},
      {"a.grad", Numbers{1.5, 0.25, -0.75}},
      {"b.grad", "undefined"},
      {"c.grad", "undefined"},
    }},
    {"unused_output_memory", {
      {"k alive while q lives", "true"},
      {"k alive after q dropped", "false"},
      {"a.grad", Numbers{0.87758255, 0.54030234, -0.41614684}},
    }},
    {"grad_between_outputs", {
      {"dy/dh", Numbers{0.92423433, -1.5231884, 1.9280552}},
    }},
    {"hook_on_output_used_inside", {
      {"a.grad", Numbers{-0.72686195, 0.63969994, -0.13621867}},
      {"h.grad", Numbers{-0.92423433, 1.5231884, -1.9280552}},
    }},
    {"hook_inside", {
      {"a.grad", Numbers{-0.72686195, 0.63969994, -0.13621867}},
    }},
    {"gradient_penalty_outside", {
      {"dx", Numbers{0.15096691, -0.29283154, 0.66661936, 1.0167984}},
      {"d.grad", Numbers{-0.33019689, 0.25665593, -0.092629075, 0.085125476}},
    }},
    {"r1_penalty_inside", {
      {"d.grad", Numbers{1.8147163, 2.0347931, 3.1461625, 1.5415864}},
    }},
    {"views_and_detach_of_one_value", {
      {"a.grad", Numbers{1.3570081, 0.23913372, 0.077003717}},
      {"head.requires_grad", "true"},
      {"tail.requires_grad", "true"},
      {"frozen.requires_grad", "false"},
    }},
    {"output_alias_or_fresh", {
      {"a", Numbers{0.5, 9, 12}},
      {"b", Numbers{1.5, 0.25, -0.75}},
    }},
    {"inputs_overlap_on_second_call", {
      {"y", Numbers{13}},
      {"base", Numbers{2, 4, 6, 4}},
      {"w.grad", Numbers{6, 10, 10}},
    }},
    {"mutate_nonleaf_input", {
      {"h", Numbers{2.25, 0, -2.25}},
      {"a.grad", Numbers{8.25, 0.25, 2.625}},
      {"b.grad", Numbers{8.25, 0, -10.5}},
    }},
    {"mutate_unsaved_input_after", {
      {"w.grad", Numbers{2.5, 1.25, 0.25}},
    }},
    {"buffer_collects_history", {
      {"total", Numbers{4.9461637, 1.1036384, 22.167168}},
      {"w.grad", Numbers{16.30969, 0.81201178, 327.58893}},
    }},
    {"batchnorm_train_train_eval", {
      {"mean", Numbers{0.050000001, 0.1125}},
      {"var", Numbers{1.04, 1.1112499}},
      {"y_eval", Numbers{2.1943343}},
      {"w.grad", Numbers{1.1265278e-05, -1.9999861}},
      {"b.grad", Numbers{-0.5, 4}},
    }},
    {"unfreeze_module", {
      {"1:g.grad", Numbers{0, -0.625, 0, 5}},
      {"1:d.grad", "undefined"},
      {"2:g.grad", Numbers{0, -0.625, 0, 5}},
      {"2:d.grad", Numbers{-0.625, 2.5, -0.625, 2.5}},
      {"3:g.grad", Numbers{0, -0.625, 0, 5}},
      {"3:d.grad", "undefined"},
    }},
    {"lr_and_batch_change", {
      {"w", Numbers{0.25190955, -0.27072081, 0.17476526, 0.35626644}},
    }},
    {"raise_same_output_twice", {
      {"second", "raises:freed"},
      {"a.grad", Numbers{0.87758255, 0.54030234, -0.41614684}},
    }},
    {"raise_shared_trunk_freed", {
      {"second", "raises:freed"},
      {"a.grad", Numbers{0.7864477, 0.4199743, 0.070650816}},
    }},
    {"raise_saved_input_modified", {
      {"backward", "raises:modified"},
      {"a.grad", "undefined"},
      {"b.grad", "undefined"},
    }},
    {"raise_saved_output_modified", {
      {"backward", "raises:modified"},
      {"a.grad", "undefined"},
    }},
    {"raise_saved_buffer_modified_inside", {
      {"backward", "raises:modified"},
      {"w.grad", "undefined"},
    }},
  };
  // clang-format on
  return *reports;
}

}  // namespace tandem::test
