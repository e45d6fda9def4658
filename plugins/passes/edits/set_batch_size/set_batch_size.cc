// Gives the inputs another batch size, or leaves it open.
//
//   x: float<1,8,4>,  Reshape(x, [1, 32])   ->   x: float<?,8,4>,  Reshape(x, [-1, 32])
//
// Each row of a result must then be what the old graph gave for that row. That is proved by
// abstract interpretation, over the states of site.h, with a rule for each family of ops. A rule
// may rewrite sizes that hold the old batch size. Where no rule applies, the model is refused.
//
// A batch that is open already needs no proof: the graph has a meaning at every size.

#include <algorithm>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/call_graph.hpp>
#include <grapnel/sdk/walks.hpp>

#include "survey.h"

namespace grapnel::batching {
namespace {

Shape DeclaredShape(Node placeholder) { return placeholder.attr("shape").shape(); }

std::string DescribeInput(Node input) {
  const Dim first = DeclaredShape(input)[0];
  return std::string("\"")
      .append(input.name())
      .append("\" has ")
      .append(first.known() ? std::to_string(first.value()) : "an open one");
}

void ForgetRecordedShapes(Graph graph) {
  for (const Node node : graph.Nodes()) {
    if (!node.is("_Feed")) node.SetAttr("_output_shapes", {});
  }
  if (graph.is_function()) graph.SetAttr("_input_shapes", {});
}

void Retarget(Node caller, const Activation& callee, Graph function) {
  if (callee.attribute.empty()) return caller.Mutate(function.name(), caller.inputs());
  const Attr old = caller.attr(callee.attribute);
  std::vector<std::string_view> names = old.functions();
  names[callee.item] = function.name();
  caller.SetAttr(callee.attribute,
                 old.is_list() ? Attr::Functions(names) : Attr::Function(names[0]));
}

// A function that others call too is copied, since they may pass it other shapes.
void MakeEdits(Model model, const Survey& survey, Context context) {
  functions::CallGraph calls(model);
  std::vector<Graph> targets;
  targets.reserve(survey.activations.size());
  for (const Activation& activation : survey.activations) {
    Graph target = activation.graph;
    if (target.is_function() &&
        (calls.is_shared(target) ||
         targets[activation.parent] != survey.activations[activation.parent].graph)) {
      target = model.AddFunction(target.name(), target);
      // TensorFlow would be free to run another implementation, which has the old batch size.
      target.SetAttr("api_implements", {});
      target.SetAttr("api_preferred_device", {});
      Retarget(targets[activation.parent].Find(activation.caller.name()), activation, target);
    }
    targets.push_back(target);
    for (const auto& [node, edit] : activation.edits) edit(target.Find(node.name()));
    if (!activation.edits.empty()) context.Count("sizes opened", std::ssize(activation.edits));
    ForgetRecordedShapes(target);
  }
}

struct SetBatchSize {
  static constexpr auto kName = "set_batch_size";
  static constexpr auto kSummary = "Gives the inputs another batch size, or leaves it open.";
  static constexpr auto kGivesUp =
      GivesUp{GRAPNEL_GIVES_UP_INTERFACE, "Inputs and results have another batch size."};

  int64_t size = -1;
  std::vector<std::string_view> names;

  void Describe(Options& options) {
    options.Add("size", size, "The new batch size, or -1 for any.", -1, INT32_MAX);
    options.Add(
        "inputs", names,
        "The Placeholders whose first axis is the batch; all that have an axis unless given.");
  }

  // Empty if it has refused.
  std::vector<Node> FindInputs(Model model, Context context) const {
    const auto has_axes = [](Node node) {
      return node.is("Placeholder", "PlaceholderV2") && DeclaredShape(node).rank() > 0;
    };
    std::vector<Node> inputs;
    for (const std::string_view name : names) {
      inputs.push_back(model.main().Find(name.substr(0, name.rfind(':'))));
      if (has_axes(inputs.back())) continue;
      context.Refuse(
          std::string("inputs: \"").append(name).append("\" is no Placeholder with axes"));
      return {};
    }
    if (!names.empty()) return inputs;
    const NodeSet needed = Ancestors(model.EntryPoints(GRAPNEL_ENTRY_SERVED));
    for (const Node node : model.main().NodesWithOp("Placeholder", "PlaceholderV2")) {
      if (needed.contains(node) && has_axes(node)) inputs.push_back(node);
    }
    if (inputs.empty()) context.Refuse("no input is known to have an axis; --shape gives it some");
    return inputs;
  }

  // Whether the graph now takes any batch size.
  static bool Open(Model model, List<Node> inputs, int64_t batch, Context context) {
    const Survey survey(model, inputs, batch);
    if (!survey.objection_of_served.empty()) {
      context.Refuse("cannot prove that rows stay apart in " + survey.objection_of_served);
      return false;
    }
    if (!survey.objection_of_others.empty()) {
      context.Warn(
          "what is kept and not fetched, such as a training step, may not take the new "
          "batch size; see " +
          survey.objection_of_others);
    }
    MakeEdits(model, survey, context);
    return true;
  }

  void Run(Model model, Context context) const {
    if (size == 0) return context.Refuse("size: expected a size from 1 up, or -1");
    const std::vector<Node> inputs = FindInputs(model, context);
    if (inputs.empty()) return;
    const auto batch_of = [](Node input) { return DeclaredShape(input)[0].value_or(-1); };
    const int64_t batch = batch_of(inputs[0]);
    for (const Node input : inputs) {
      if (batch_of(input) == batch && batch != 0) continue;
      return context.Refuse(
          std::string("the inputs have no batch size in common: ")
              .append(DescribeInput(inputs[0]))
              .append(" and ")
              .append(DescribeInput(input))
              .append("; --set set_batch_size.inputs=A,B says which have a batch"));
    }
    if (batch == size || (batch > 0 && !Open(model, inputs, batch, context))) return;
    for (const Node input : inputs) {
      Shape shape = DeclaredShape(input);
      shape.dims()[0] = size > 0 ? Dim(size) : Dim();
      input.SetAttr("shape", Attr::Of(shape));
      context.Count("inputs resized");
    }
  }
};

}  // namespace
}  // namespace grapnel::batching

GRAPNEL_PLUGIN("set_batch_size", "1.0", grapnel::batching::SetBatchSize)
