// The optimizers' `fused=True` forms.

#include "ops/training/optimizers.h"

#include "dispatch/define.h"

namespace pumice::pytorch {
namespace {

/// One call's arguments, by the names in its schema.
class FusedStep {
 public:
  FusedStep(const c10::FunctionSchema& schema, Arguments arguments)
      : schema_(schema), arguments_(arguments) {}

  const c10::IValue& operator[](std::string_view name) const {
    return arguments_[schema_.argumentIndexWithName(name).value_or(0)];
  }
  size_t size() const { return arguments_[0].toListRef().size(); }

  View tensor(std::string_view list, size_t index) const {
    const auto tensors = (*this)[list].toListRef();
    TORCH_CHECK(tensors.size() == size(), "expected ", size(), " tensors in ", list, ", but got ",
                tensors.size());
    at::assert_no_internal_overlap(tensors[index].toTensor());
    return view_of(tensors[index].toTensor());
  }
  View count(size_t index) const { return only_element(tensor("state_steps", index)); }

  ops::Descent descent(size_t index) const {
    ops::Descent descent{tensor("self", index),
                         tensor("grads", index),
                         0.0,
                         (*this)["weight_decay"].toDouble(),
                         (*this)["maximize"].toBool(),
                         scalar("grad_scale"),
                         scalar("found_inf")};
    if (const c10::IValue& rate = (*this)["lr"]; !rate.isTensor()) {
      descent.learning_rate = rate.toDouble();
    } else if (rate.toTensor().is_cpu()) {
      descent.learning_rate = rate.toTensor().item<double>();
    } else {
      descent.learning_rate = only_element(view_of(rate.toTensor()));
    }
    return descent;
  }

 private:
  static View only_element(View view) {
    TORCH_CHECK(view.numel() == 1, "expected a tensor of one element, but got ", view.numel());
    view.shape = view.strides = {};
    return view;
  }
  std::optional<View> scalar(std::string_view name) const {
    const std::optional<View> view = view_of((*this)[name].toOptional<Tensor>());
    return view ? std::optional(only_element(*view)) : std::nullopt;
  }

  const c10::FunctionSchema& schema_;
  Arguments arguments_;
};

ops::Sgd sgd_of(const FusedStep& step, size_t index) {
  const double momentum = step["momentum"].toDouble();
  return {momentum != 0 ? std::optional(step.tensor("momentum_buffer_list", index)) : std::nullopt, momentum,
          step["dampening"].toDouble(), step["nesterov"].toBool(), step["is_first_step"].toBool()};
}

template <bool kDecouplesWeightDecay>
ops::Adam adam_of(const FusedStep& step, size_t index) {
  return {step.tensor("exp_avgs", index),
          step.tensor("exp_avg_sqs", index),
          step["amsgrad"].toBool() ? std::optional(step.tensor("max_exp_avg_sqs", index)) : std::nullopt,
          step.count(index),
          step["beta1"].toDouble(),
          step["beta2"].toDouble(),
          step["eps"].toDouble(),
          kDecouplesWeightDecay};
}

ops::Adagrad adagrad_of(const FusedStep& step, size_t index) {
  return {step.tensor("state_sums", index), step.count(index), step["lr_decay"].toDouble(),
          step["eps"].toDouble()};
}

template <class Rule>
void define_optimizer(torch::Library& library, const std::string& name, Rule rule_of) {
  for (const std::string overload : {"", "tensor_lr"}) {
    const c10::OperatorHandle op =
        c10::Dispatcher::singleton().findSchemaOrThrow(("aten::" + name).c_str(), overload.c_str());
    const auto kernel = [op, rule_of](Arguments arguments, Outputs& /*outputs*/) {
      const FusedStep step(op.schema(), arguments);
      for (size_t index = 0; index < step.size(); ++index)
        ops::descend(stream(), step.descent(index), rule_of(step, index));
    };
    register_kernel(library, c10::str(name, overload.empty() ? "" : ".", overload).c_str(), kernel);
  }
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  define_optimizer(m, "_fused_sgd_", sgd_of);
  define_optimizer(m, "_fused_adam_", adam_of<false>);
  define_optimizer(m, "_fused_adamw_", adam_of<true>);
  define_optimizer(m, "_fused_adagrad_", adagrad_of);
}

}  // namespace pumice::pytorch
