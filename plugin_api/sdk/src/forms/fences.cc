// TensorFlow's rewrites match neighbours, and leave a node that has `_grappler_do_not_remove`. So
// one such node on an edge breaks a form up. It hands on its input's buffer, and costs no copy.
#include "grapnel/sdk/forms.hpp"
#include "table.h"

namespace grapnel::forms {
namespace {

bool IsFence(Node node) {
  return node.is_protected() && node.is("Identity", "PlaceholderWithDefault");
}

// A feed is written as the tensor that it stands for.
Edge AsWritten(Node reader, size_t slot) {
  const Output input = reader.input(slot);
  return {input.node().op() == "_Feed" ? input.node().input(0) : input, reader, slot};
}

}  // namespace

std::string_view FenceInput(Node node, size_t slot) {
  const Edge edge = AsWritten(node, slot);
  const auto find = [&](Fence fence) {
    return FindForm([&](const Form& form) { return form.fence == fence && form.is_edge(edge); });
  };
  const Form* of_source = find(Fence::kHideSource);
  const Form* of_shape = find(Fence::kHideShape);
  const Form* of_waits = find(Fence::kTakeControlInputs);
  // The import checks no shape in a function.
  if (of_shape != nullptr && (IsFence(edge.source) || node.graph().is_function()))
    of_shape = nullptr;
  // Passes find the order that they gave a protected node on that node.
  if (of_waits != nullptr && node.is_protected()) of_waits = nullptr;
  const Form* form = of_source != nullptr ? of_source : of_shape != nullptr ? of_shape : of_waits;
  if (form == nullptr || node.is_opaque() || node.is("_Feed") || IsFence(node)) return {};
  // A fence needs a type, and would read a reference too early.
  if (const DType type = edge.tensor().type(); type == DType::kInvalid || IsRef(type)) return {};

  const Builder builder(node);
  const Node fence = of_shape != nullptr ? builder.Op("PlaceholderWithDefault", {node.input(slot)},
                                                      {{"shape", Attr::Of(Shape::Unknown())}})
                                         : builder.Op("Identity", {node.input(slot)});
  fence.SetAttr("_grappler_do_not_remove", Attr::Bool(true));
  fence.Protect();
  node.SetInput(slot, fence);
  if (of_waits != nullptr) {
    for (const Node source : node.control_inputs()) {
      fence.AddControlInput(source);
      node.RemoveControlInput(source);
    }
  }
  return form->reason;
}

}  // namespace grapnel::forms
