// TensorFlow's rewrites match neighbours, and leave a node that has `_grappler_do_not_remove`. So
// one such node on an edge breaks a form up. It hands on its input's buffer, and costs no copy.
#include <string>
#include <tuple>

#include "grapnel/sdk/forms.hpp"
#include "table.h"

namespace grapnel::forms {
namespace {

constexpr std::string_view kMarks[] = {kFenceMark, GRAPNEL_PROTECTED_ATTR,
                                       "_grappler_do_not_remove"};

// The form on `edge` that needs the strongest fence, or null.
const Form* FormOn(const Edge& edge) {
  const auto may_hide_shape = [&] {
    // In a function, the hidden shape would flow back to the arguments by way of the callers.
    return !IsFence(edge.source) && !edge.reader.graph().is_function();
  };
  const auto find_from = [&](Remedy weakest) {
    return FindForm([&](const Form& form) {
      return form.remedy >= weakest && form.is_edge(edge) &&
             (form.remedy != Remedy::kFenceShape || may_hide_shape());
    });
  };
  const Form* strongest = find_from(Remedy::kFenceSource);
  if (strongest == nullptr) return nullptr;
  for (const Remedy stronger : {Remedy::kFenceResult, Remedy::kFenceShape}) {
    if (const Form* form = find_from(stronger)) strongest = form;
  }
  return strongest;
}

// Passes find the order that they gave a protected node on that node.
const Form* FormOfControlInputs(Node node) {
  if (!node.has_control_inputs() || node.is_protected()) return nullptr;
  return FindForm([&](const Form& form) {
    return form.remedy == Remedy::kFenceControlInputs && form.is_node(node);
  });
}

// A fence needs a type, and would read a reference too early.
bool MayFence(Output tensor) { return tensor.type() != DType::kInvalid && !IsRef(tensor.type()); }

Node AddFence(Node node, size_t slot, bool hides_shape) {
  const Builder builder(node);
  const Node fence = hides_shape ? builder.Op("PlaceholderWithDefault", {node.input(slot)},
                                              {{"shape", Attr::Of(Shape::Unknown())}})
                                 : builder.Op("Identity", {node.input(slot)});
  for (const std::string_view mark : kMarks) fence.SetAttr(mark, Attr::Bool(true));
  node.SetInput(slot, fence);
  return fence;
}

// Returns the form behind each new fence.
std::vector<const Form*> PutUp(Node node) {
  std::vector<const Form*> forms;
  const Form* of_waits = FormOfControlInputs(node);
  for (size_t slot = 0, count = node.input_count(); slot < count; ++slot) {
    const Output input = node.input(slot);
    // A feed is written as the tensor that it stands for.
    const Edge edge(input.node().op() == "_Feed" ? input.node().input(0) : input, node, slot);
    const Form* of_edge = FormOn(edge);
    // A fence after a constant would keep it from being folded.
    const bool takes_waits = of_waits != nullptr && !input.constant();
    if ((of_edge == nullptr && !takes_waits) || !MayFence(input)) continue;
    const Remedy remedy = forms.emplace_back(of_edge != nullptr ? of_edge : of_waits)->remedy;
    Node fence = AddFence(node, slot, remedy == Remedy::kFenceShape);
    if (remedy == Remedy::kFenceResult) {
      for (const Node waiter : edge.source.control_readers()) waiter.AddControlInput(fence);
      if (!takes_waits) continue;
      // A control input of `node` may come after one of them, and needs a fence of its own.
      fence = AddFence(node, slot, /*hides_shape=*/false);
      forms.push_back(of_waits);
    }
    if (!takes_waits) continue;
    for (const Node source : node.control_inputs()) {
      fence.AddControlInput(source);
      node.RemoveControlInput(source);
    }
    of_waits = nullptr;
  }
  return forms;
}

bool TakeDown(Node node) {
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    while (IsFence(node.input(slot).node())) {
      const Node fence = node.input(slot).node();
      // In a loop, a shape may be unknown only because this very fence hides it.
      if (fence.is_kept() || !fence.is("Identity")) return false;
      for (const std::string_view mark : kMarks) fence.SetAttr(mark, {});
      if (!node.graph().Replace(fence, fence.input(0)) || fence.alive()) return false;
    }
  }
  return true;
}

// Of each fence before `node`: its slot, its op, whether it has control inputs, and how many wait
// for it.
auto FencesOf(Node node) {
  std::vector<std::tuple<size_t, std::string_view, bool, size_t>> fences;
  for (size_t slot = 0, count = node.input_count(); slot < count; ++slot) {
    for (Node at = node.input(slot).node(); IsFence(at); at = at.input(0).node())
      fences.emplace_back(slot, at.op(), at.has_control_inputs(), at.control_reader_count());
  }
  return fences;
}

}  // namespace

void Fence(Node node, Context context) {
  if (node.is_opaque() || node.is("_Feed") || IsFence(node)) return;
  const auto report = [&](const std::vector<const Form*>& forms) {
    for (const Form* form : forms) {
      context.Count("fences added");
      context.Remark(node, std::string("is fenced, or else ").append(form->reason));
    }
  };
  const auto old_fences = FencesOf(node);
  if (old_fences.empty()) return report(PutUp(node));
  // The graph may have changed around them.
  Trial trial;
  if (!TakeDown(node)) return;
  const std::vector<const Form*> forms = PutUp(node);
  if (FencesOf(node) == old_fences) return;
  trial.Keep();
  context.Count("fences removed", std::ssize(old_fences));
  report(forms);
}

}  // namespace grapnel::forms
