// Small passes that put the editing API in reach of text cases.

#include <grapnel/plugin.hpp>

namespace {

using namespace grapnel;

struct DoubleNegation {
  static constexpr auto kName = "probe.double_negation";
  static constexpr auto kSummary = "Removes pairs of negations.";

  void Run(Graph graph, Context context) const {
    for (const Node outer : graph.NodesWithOp("Neg")) {
      const Node inner = outer.input(0).node();
      if (inner.op() != "Neg") {
        context.Remark(outer, "its input is no negation");
      } else if (graph.Replace(outer, inner.input(0))) {
        context.Count("pairs removed");
      }
    }
  }
};

struct Scale {
  static constexpr auto kName = "probe.scale";
  static constexpr auto kSummary = "Turns each Neg into a product with a constant.";
  static constexpr auto kGivesUp = "the values, unless the factor is -1";

  double factor = -1;
  int64_t most = 100;
  bool keep = true;
  std::string_view op = "Mul";

  void Describe(Options& options) {
    options.Add("factor", factor, "The constant.");
    options.Add("most", most, "How many to turn.", 0, 100);
    options.Add("keep", keep, "Whether the trial is kept.");
    options.Add("op", op, "The product.");
  }

  void Run(Graph graph, Context context) const {
    Trial trial;
    int64_t left = most;
    for (const Node node : graph.NodesWithOp("Neg")) {
      if (left-- <= 0) break;
      const Builder build(node);
      const Node constant = build.Const(Tensor::Scalar(static_cast<float>(factor)));
      if (graph.Replace(node, build.Op(op, {node.input(0), constant}))) context.Count("scaled");
    }
    if (keep) trial.Keep();
  }
};

struct Specialize {
  static constexpr auto kName = "probe.specialize";
  static constexpr auto kSummary =
      "Gives each call a copy of its function without unread arguments.";

  void Run(Model model, Context /*context*/) const {
    for (const Node call : model.main().NodesWithOp("PartitionedCall")) {
      Trial trial;
      const Graph original = model.FindFunction(call.attr("f").function());
      const Graph copy = model.AddFunction(original.name(), original);
      std::vector<Output> inputs;
      size_t slot = 0;
      for (const Node argument : copy.arguments()) {
        const Output input = call.input(slot++);
        if (argument.use_count() == 0) {
          argument.Remove();
          continue;
        }
        argument.SetAttr("index", Attr::Int(std::ssize(inputs)));
        inputs.push_back(input);
      }
      if (inputs.size() == slot) continue;
      call.SetInputs(inputs);
      call.SetAttr("f", Attr::Function(copy.name()));
      trial.Keep();
    }
  }
};

struct NegateVariables {
  static constexpr auto kName = "probe.negate_variables";
  static constexpr auto kSummary = "Negates the value of each variable of floats.";
  static constexpr auto kGivesUp = "the values";

  void Run(Model model, Context context) const {
    for (const Node variable : model.main().NodesWith(GRAPNEL_TRAIT_VARIABLE)) {
      if (model.VariableSize(variable) < 0) return context.Refuse("a variable has no value");
      const Tensor value = model.ReadVariable(variable);
      if (value && value.type() == DType::kFloat)
        model.ReplaceVariable(variable, Evaluate("Neg", {value}));
    }
  }
};

}  // namespace

GRAPNEL_PLUGIN("probe", "1.0", DoubleNegation, Scale, Specialize, NegateVariables)
