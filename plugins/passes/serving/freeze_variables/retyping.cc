#include "retyping.h"

#include <algorithm>

namespace grapnel {
namespace {

// The new type of some arguments of a function, by their index.
using ArgumentTypes = std::map<size_t, DType>;

// Calls that each pass on another mix of values and handles could double the copies at each depth.
constexpr size_t kMaxCopies = 256;

// They describe the old signature, or let TensorFlow swap the function for one that has it.
constexpr std::string_view kStaleFunctionAttrs[] = {"_input_shapes", "api_implements",
                                                    "api_preferred_device", "forward_function_name",
                                                    "backward_function_name"};
constexpr std::string_view kStaleArgumentAttrs[] = {"_handle_dtypes", "_handle_shapes",
                                                    "_resource_arg_unique_id"};

// Turns an op that reads a variable into the op that does the same with a value.
bool RetypeRead(Node node) {
  const Output value = node.input(0);
  if (node.is("ReadVariableOp")) {
    node.Mutate("Identity", {value});
  } else if (node.is("ResourceGather")) {
    const int64_t axis = node.attr("batch_dims").integer();
    node.Mutate(
        "GatherV2",
        {value, node.input(1), Builder(node).Const(Tensor::Ints(DType::kInt32, {}, {axis}))},
        {{"Tindices", node.attr("Tindices")},
         {"batch_dims", axis != 0 ? Attr::Int(axis) : Attr()}});
  } else if (node.is("ResourceGatherNd")) {
    node.Mutate("GatherNd", node.inputs(),
                {{"Tindices", node.attr("Tindices")},
                 {"bad_indices_policy", node.own_attr("bad_indices_policy")}});
  } else if (node.is("VariableShape")) {
    node.Mutate("Shape", {value}, {{"out_type", node.own_attr("out_type")}});
  } else if (node.is("VarIsInitializedOp", "IsVariableInitialized")) {
    // The anchor keeps it in its branch and its loop.
    node.AddControlInput(value.Anchor());
    node.Mutate("Const", {},
                {{"dtype", Attr::Type(DType::kBool)}, {"value", Attr::Of(Tensor::Scalar(true))}});
  } else {
    return false;
  }
  // A call need not wait for what has no effect and comes after none.
  if (node.is_control_output() && node.is("Identity") && !node.is_guarded()) {
    node.SetControlOutput(false);
  }
  return true;
}

// The attribute `name` lists the types of the inputs from `first_slot` on. The host cannot work it
// out if an unknown op gives one of them.
void RetypeInputs(Node node, std::string_view name, size_t first_slot,
                  const std::vector<size_t>& handles) {
  std::vector<DType> types = node.attr(name).types();
  for (const size_t slot : handles) types[slot - first_slot] = node.input(slot).type();
  node.SetAttr(name, Attr::Types(types));
}

void RetypeCallOutputs(Node node, const std::map<size_t, DType>& outputs) {
  std::vector<DType> types = node.attr("Tout").types();
  std::vector<Shape> shapes = node.attr("output_shapes").shapes();
  for (const auto& [port, type] : outputs) {
    if (port < types.size()) types[port] = type;
    if (port < shapes.size()) shapes[port] = Shape::Unknown();
  }
  if (!types.empty()) node.SetAttr("Tout", Attr::Types(types));
  if (!shapes.empty()) node.SetAttr("output_shapes", Attr::Shapes(shapes));
}

void ForgetResourceInputs(Node node) {
  constexpr std::string_view kReadOnly = "_read_only_resource_inputs";
  const Attr listed = node.attr(kReadOnly);
  if (!listed) return;
  std::vector<int64_t> slots;
  for (const int64_t slot : listed.ints()) {
    const auto index = static_cast<size_t>(slot);
    if (index < node.input_count() && node.input(index).type() == DType::kResource) {
      slots.push_back(slot);
    }
  }
  node.SetAttr(kReadOnly, Attr::Ints(slots));
}

class Retyper {
 public:
  Retyper(FormerTypes values, HandleFlow& flow, Context context)
      : values_(std::move(values)), flow_(flow), context_(context) {}

  void Run(Graph main) {
    for (todo_ = {main}; !todo_.empty() && !failed_;) {
      const Graph graph = todo_.back();
      todo_.pop_back();
      // A handle never passes a Merge, so one sweep in order meets every reader after its source.
      for (const Node node : graph.Nodes()) Visit(node);
    }
  }

 private:
  DType FormerType(Output output) const {
    const auto found = values_.find(output);
    return found != values_.end() ? found->second : DType::kInvalid;
  }

  void Visit(Node node) {
    std::vector<size_t> handles;
    for (size_t slot = 0; slot < node.input_count(); ++slot) {
      if (FormerType(node.input(slot)) == DType::kResource) handles.push_back(slot);
    }
    const bool had_reference = node.input_count() > 0 && IsRef(FormerType(node.input(0)));
    if ((handles.empty() && !had_reference) || node.is("_Retval")) return;
    if (RetypeRead(node)) {
      context_.Count("reads rewritten");
    } else if (Forwards(node) && (!had_reference || IsRef(node.output().type()))) {
      for (const Output output : node.outputs()) values_[output] = output.type();
      RetypeForwarder(node);
    } else if (node.is("IdentityN")) {
      for (const size_t slot : handles) values_[node.output(slot)] = DType::kResource;
      RetypeInputs(node, "T", 0, handles);
    } else if (const std::optional<Call> call = Call::Of(node); call && !handles.empty()) {
      RetypeCall(node, *call, handles);
    }
  }

  void RetypeCall(Node node, const Call& call, const std::vector<size_t>& handles) {
    ArgumentTypes arguments;
    std::map<size_t, DType> outputs;
    for (const size_t slot : handles) {
      const DType type = arguments[slot - call.first_slot] = node.input(slot).type();
      for (const size_t port : flow_.OfCall(node, call, slot).results) {
        outputs[port] = type;
        values_[node.output(port)] = DType::kResource;
      }
    }
    ForgetResourceInputs(node);
    if (call.attrs.empty()) {
      return node.Mutate(Specialized(call.callees[0], arguments).name(), node.inputs());
    }
    for (const std::string_view attr : call.attrs) {
      std::vector<std::string_view> names = node.attr(attr).functions();
      for (std::string_view& name : names) {
        name = Specialized(Model().FindFunction(name), arguments).name();
      }
      node.SetAttr(attr,
                   node.attr(attr).is_list() ? Attr::Functions(names) : Attr::Function(names[0]));
    }
    RetypeInputs(node, call.kind == Call::kLoop ? "T" : "Tin", call.first_slot, handles);
    RetypeCallOutputs(node, outputs);
  }

  // The copy gets its signature at once, and its body in its turn.
  Graph Specialized(Graph function, const ArgumentTypes& types) {
    Graph& copy = copies_[function][types];
    if (copy) return copy;
    if (copies_[function].size() > kMaxCopies && !std::exchange(failed_, true)) {
      context_.Refuse("the function \"" + std::string(function.name()) +
                      "\" would need more than " + std::to_string(kMaxCopies) +
                      " copies, one for each mix of frozen arguments");
    }
    if (failed_) return function;
    copy = Model().AddFunction(std::string(function.name()) + "_frozen", function);
    for (const std::string_view attr : kStaleFunctionAttrs) copy.SetAttr(attr, {});
    const std::vector<Node> arguments = copy.arguments();
    const std::vector<Node> results = copy.results();
    for (const auto& [index, type] : types) {
      arguments[index].SetAttr("T", Attr::Type(type));
      for (const std::string_view attr : kStaleArgumentAttrs) arguments[index].SetAttr(attr, {});
      values_[arguments[index]] = DType::kResource;
      for (const size_t result : flow_.OfArgument(function, index).results) {
        results[result].SetAttr("T", Attr::Type(type));
      }
    }
    todo_.push_back(copy);
    context_.Count("functions specialized");
    return copy;
  }

  FormerTypes values_;
  HandleFlow& flow_;
  Context context_;
  std::map<Graph, std::map<ArgumentTypes, Graph>> copies_;
  std::vector<Graph> todo_;
  bool failed_ = false;
};

}  // namespace

void RetypeForwarder(Node node) {
  std::vector<NamedAttr> attrs = node.own_attrs();
  std::erase_if(attrs,
                [](NamedAttr attr) { return attr.name == "T" || attr.name.starts_with('_'); });
  const std::string_view op = node.is("RefIdentity") ? "Identity"
                              : node.is("RefSwitch") ? "Switch"
                              : node.is("RefEnter")  ? "Enter"
                                                     : node.op();
  node.Mutate(op, node.inputs(), attrs);
}

void Retype(Graph main, FormerTypes values, HandleFlow& flow, Context context) {
  Retyper(std::move(values), flow, context).Run(main);
}

}  // namespace grapnel
