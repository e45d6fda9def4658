#include "grapnel/sdk/datasets/functions.hpp"

#include <algorithm>

namespace grapnel::datasets {
namespace {

// Attributes of a function that describe it without changing how it runs.
constexpr std::string_view kDescriptions[] = {"_construction_context", "_tf_data_function",
                                              "_input_shapes", "_disable_call_shape_inference"};

}  // namespace

std::optional<std::vector<size_t>> Projection(Graph function) {
  if (!function) return std::nullopt;
  NodeMap<std::optional<size_t>> argument;
  for (const Node node : function.Nodes()) {
    std::optional<size_t> index;
    if (node.is("_Arg")) {
      index = static_cast<size_t>(node.attr("index").integer());
    } else if (node.is("Identity", "_Retval")) {
      index = argument[node.input(0).node()];
    } else if (!node.is("Const", "NoOp")) {
      return std::nullopt;
    }
    argument[node] = index;
  }
  std::vector<size_t> indices;
  for (const Node result : function.results()) {
    const std::optional<size_t> index = argument[result];
    if (!index) return std::nullopt;
    indices.push_back(*index);
  }
  return indices;
}

bool NeedsArguments(Graph function, size_t count) {
  NodeMap<bool> needed;
  const std::vector<Node> nodes = function.Nodes().list();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!needed[*node] && !node->is("_Retval")) continue;
    // Once these are folded or inlined, their inputs may turn out to be needless.
    if (node->is("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike", "IdentityN") ||
        node->calls_functions()) {
      continue;
    }
    for (const Output input : node->inputs()) needed[input.node()] = true;
  }
  const std::vector<Node> arguments = function.arguments();
  return std::ranges::all_of(std::span(arguments).first(count),
                             [&](Node argument) { return needed[argument]; });
}

bool IsInlinable(Graph function) {
  const auto describes = [](const NamedAttr& attr) {
    return std::ranges::count(kDescriptions, attr.name) > 0;
  };
  if (!function || !std::ranges::all_of(function.attrs(), describes)) return false;
  return std::ranges::none_of(function.Nodes().list(),
                              [](Node node) { return node.is_opaque() || node.is_control_flow(); });
}

FunctionBuilder::FunctionBuilder(std::string_view name, const Callback& like)
    : graph_(Model().AddFunction(name)) {
  for (const std::string_view attr : {"_construction_context", "_tf_data_function"}) {
    graph_.SetAttr(attr, like.function.attr(attr));
  }
  const std::vector<Node> arguments = like.function.arguments();
  for (size_t i = 0; i < like.component_count(); ++i) {
    element_.push_back(AddArgument(arguments[i].output().type()));
  }
}

Output FunctionBuilder::AddArgument(DType type) {
  const int64_t index = argument_count_++;
  return graph_.Add("args_" + std::to_string(index), "_Arg", {},
                    {{"T", Attr::Type(type)}, {"index", Attr::Int(index)}});
}

std::vector<Output> FunctionBuilder::ArgumentsFor(const Callback& callback,
                                                  std::vector<Output> element) {
  for (const Output value : callback.captured) {
    captured_.push_back(value);
    element.push_back(AddArgument(value.type()));
  }
  return element;
}

std::vector<Output> FunctionBuilder::Inline(Graph function,
                                            const std::vector<Output>& arguments) const {
  NodeMap<Output> copies;
  const auto copy_of = [&](Output value) {
    const Output copy = copies[value.node()];
    return value.node().is("_Arg") ? copy : copy.node().output(value.port());
  };
  std::vector<Node> assertions;
  for (const Node node : function.Nodes()) {
    if (node.is("_Retval")) continue;
    if (node.is("_Arg")) {
      copies[node] = arguments[static_cast<size_t>(node.attr("index").integer())];
      continue;
    }
    std::vector<Output> inputs = node.inputs();
    std::ranges::transform(inputs, inputs.begin(), copy_of);
    // Colocation goes by name, and the names may change.
    const Node copy = graph_.Copy(node.name(), node, inputs, {{"_class", {}}});
    for (const Node wait : node.control_inputs()) copy.AddControlInput(copies[wait].node());
    if (node.is_control_output()) {
      copy.SetControlOutput(true);
      assertions.push_back(copy);
    }
    copies[node] = copy;
  }

  std::vector<Output> results;
  for (const Node result : function.results()) results.push_back(copy_of(result.input(0)));
  if (assertions.empty()) return results;
  const Node checked = graph_.Add("checked", "NoOp", {});
  for (const Node assertion : assertions) checked.AddControlInput(assertion);
  for (Output& result : results) {
    result = graph_.Add("checked/result", "Identity", {result});
    result.node().AddControlInput(checked);
  }
  return results;
}

Attr FunctionBuilder::Return(const std::vector<Output>& results) const {
  for (int64_t index = 0; const Output result : results) {
    graph_.Add("result_" + std::to_string(index), "_Retval", {result},
               {{"index", Attr::Int(index)}});
    ++index;
  }
  return Attr::Function(graph_.name());
}

std::vector<Output> FunctionBuilder::StageInputs(Output dataset, Output last) const {
  std::vector<Output> inputs = {dataset};
  inputs.insert(inputs.end(), captured_.begin(), captured_.end());
  if (last) inputs.push_back(last);
  return inputs;
}

Attr FunctionBuilder::captured_types() const {
  std::vector<DType> types(captured_.size());
  std::ranges::transform(captured_, types.begin(), &Output::type);
  return Attr::Types(types);
}

void MutateLike(Node stage, Node like, List<Output> inputs, List<NamedAttr> changed) {
  std::vector<NamedAttr> attrs = like.own_attrs();
  std::erase_if(attrs, [](const NamedAttr& attr) { return attr.name.starts_with('_'); });
  attrs.insert(attrs.end(), changed.begin(), changed.end());
  stage.Mutate(like.op(), inputs, attrs);
}

}  // namespace grapnel::datasets
