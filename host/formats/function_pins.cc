#include "host/formats/function_pins.h"

#include <map>

#include "host/formats/graph_def.h"
#include "host/values/wire.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

void PinGradients(Model& model) {
  for (WireReader in(model.other_library_fields); in.Next();) {
    if (!in.IsBytes(tensorflow::FunctionDefLibrary::kGradientFieldNumber) &&
        !in.IsBytes(tensorflow::FunctionDefLibrary::kRegisteredGradientsFieldNumber))
      continue;
    static_assert(int{tensorflow::GradientDef::kFunctionNameFieldNumber} ==
                  tensorflow::RegisteredGradient::kGradientFuncFieldNumber);
    const Symbol first(FieldOf(in.bytes(), tensorflow::GradientDef::kFunctionNameFieldNumber));
    model.PinFunction(first, GRAPNEL_PART_OBJECTS);
    Graph* function = model.FindFunction(first);
    if (!in.IsBytes(tensorflow::FunctionDefLibrary::kGradientFieldNumber) || function == nullptr)
      continue;
    model.PinFunction(
        Symbol(FieldOf(in.bytes(), tensorflow::GradientDef::kGradientFuncFieldNumber)),
        GRAPNEL_PART_OBJECTS);
    GraphData data = function->data();
    data.has_gradient = true;
    function->SetData(std::move(data));
  }
}

void PinCallees(Model& model, std::string_view node) {
  model.PinFunction(Symbol(FieldOf(node, tensorflow::NodeDef::kOpFieldNumber)), 0);
  for (WireReader in(node); in.Next();) {
    if (!in.IsBytes(tensorflow::NodeDef::kAttrFieldNumber)) continue;
    const AttrPtr value = AttrValue::Decode(FieldOf(in.bytes(), kMapValue));
    if (!value) continue;
    for (const Symbol callee : value->callees()) model.PinFunction(callee, 0);
  }
}

// TensorFlow may swap one implementation of an interface for another when it loads the graph. Those
// of an interface that the main graph never comes to call are for the saved objects alone.
void PinImplementations(Model& model) {
  const auto interface_of = [](const Graph& function) {
    return function.data().attrs.Find("api_implements");
  };
  std::map<std::string_view, std::vector<const Graph*>> uncalled;
  for (const Graph* function : model.Graphs()) {
    if (const AttrValue* name = interface_of(*function))
      uncalled[name->string()].push_back(function);
  }
  absl::flat_hash_set<const Graph*> seen;
  for (std::vector<const Graph*> todo = {&model.main()}; !todo.empty() && !uncalled.empty();) {
    const Graph* graph = todo.back();
    todo.pop_back();
    if (graph == nullptr || !seen.insert(graph).second) continue;
    for (NodeId id = 0; id < graph->capacity(); ++id)
      ForEachCallee((*graph)[id], [&](Symbol name) { todo.push_back(model.FindFunction(name)); });
    const AttrValue* name = interface_of(*graph);
    const auto called = name != nullptr ? uncalled.find(name->string()) : uncalled.end();
    if (called == uncalled.end()) continue;
    for (const Graph* function : called->second) {
      model.PinFunction(function->data().name, 0);
      todo.push_back(function);
    }
    uncalled.erase(called);
  }
  for (const auto& entry : uncalled) {
    for (const Graph* function : entry.second)
      model.PinFunction(function->data().name, GRAPNEL_PART_OBJECTS);
  }
}

}  // namespace

void PinNamedFunctions(Model& model) {
  PinGradients(model);
  PinImplementations(model);
  for (const Graph* function : model.Graphs()) {
    const GraphData data = function->data();
    for (const auto& [name, value] : data.attrs) {
      if (name.view().ends_with("_function_name"))
        model.PinFunction(Symbol(value->string()), GRAPNEL_PART_OBJECTS);
      for (const Symbol callee : value->callees()) model.PinFunction(callee, 0);
    }
    for (WireReader in(data.proto); data.is_opaque && in.Next();) {
      if (in.IsBytes(tensorflow::FunctionDef::kNodeDefFieldNumber)) PinCallees(model, in.bytes());
    }
  }
}

}  // namespace grapnel::host
