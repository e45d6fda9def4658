// TensorFlow's rewrites match neighbours, and leave a node that has `_grappler_do_not_remove`. So
// one such node on an edge breaks a form up. It hands on its input's buffer, and costs no copy.
#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

#include "grapnel/sdk/forms.hpp"
#include "table.h"

namespace grapnel::forms {
namespace {

constexpr std::string_view kMarks[] = {kFenceMark, GRAPNEL_PROTECTED_ATTR,
                                       "_grappler_do_not_remove"};

const Form* FormOn(const Edge& edge, Remedy remedy) {
  return FindForm([&](const Form& form) { return form.remedy == remedy && form.is_edge(edge); });
}

const Form* FormOf(Node node, Remedy remedy) {
  return FindForm([&](const Form& form) { return form.remedy == remedy && form.is_node(node); });
}

// Passes find the order that they gave a protected node on that node.
const Form* FormOfControlInputs(Node node) {
  if (!node.has_control_inputs() || node.is_protected()) return nullptr;
  return FormOf(node, Remedy::kFenceControlInputs);
}

// A fence needs a type, and would read a reference too early.
bool MayFence(Output tensor) { return tensor.type() != DType::kInvalid && !IsRef(tensor.type()); }

Node NewFence(Node beside, Output tensor, bool hides_shape) {
  const Builder builder(beside);
  const Node fence = hides_shape ? builder.Op("PlaceholderWithDefault", {tensor},
                                              {{"shape", Attr::Of(Shape::Unknown())}})
                                 : builder.Op("Identity", {tensor});
  for (const std::string_view mark : kMarks) fence.SetAttr(mark, Attr::Bool(true));
  return fence;
}

// May leave it unmarked where it fails, so it is called in a trial.
bool RemoveFence(Node fence) {
  // In a loop, a shape may be unknown only because this very fence hides it.
  if (fence.is_kept() || !fence.is("Identity")) return false;
  for (const std::string_view mark : kMarks) fence.SetAttr(mark, {});
  return fence.graph().Replace(fence, fence.input(0)) && !fence.alive();
}

void Report(Node node, const std::vector<const Form*>& forms, Context context) {
  for (const Form* form : forms) {
    context.Count("fences added");
    context.Remark(node, std::string("is fenced, or else ").append(form->reason));
  }
}

// ---- Before a node

// Returns the form behind each new fence.
std::vector<const Form*> PutUp(Node node) {
  std::vector<const Form*> forms;
  const Form* of_waits = FormOfControlInputs(node);
  for (size_t slot = 0, count = node.input_count(); slot < count; ++slot) {
    const Output input = node.input(slot);
    // A feed is written as the tensor that it stands for.
    const Edge edge(input.node().op() == "_Feed" ? input.node().input(0) : input, node, slot);
    // In a function, the hidden shape would flow back to the arguments by way of the callers.
    const Form* of_shape = IsFence(edge.source) || node.graph().is_function()
                               ? nullptr
                               : FormOn(edge, Remedy::kFenceShape);
    const Form* of_edge = of_shape != nullptr ? of_shape : FormOn(edge, Remedy::kFenceSource);
    // A fence after a constant would keep it from being folded.
    const bool takes_waits = of_waits != nullptr && !input.constant();
    if ((of_edge == nullptr && !takes_waits) || !MayFence(input)) continue;
    const Node fence = NewFence(node, input, of_shape != nullptr);
    node.SetInput(slot, fence);
    forms.push_back(of_edge != nullptr ? of_edge : of_waits);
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
      if (!RemoveFence(node.input(slot).node())) return false;
    }
  }
  return true;
}

// Of each fence before `node`: its slot, its op, and whether it has control inputs.
auto FencesOf(Node node) {
  std::vector<std::tuple<size_t, std::string_view, bool>> fences;
  for (size_t slot = 0, count = node.input_count(); slot < count; ++slot) {
    for (Node at = node.input(slot).node(); IsFence(at); at = at.input(0).node())
      fences.emplace_back(slot, at.op(), at.has_control_inputs());
  }
  return fences;
}

void FenceInputs(Node node, Context context) {
  const auto old_fences = FencesOf(node);
  if (old_fences.empty()) return Report(node, PutUp(node), context);
  // The graph may have changed around them.
  Trial trial;
  if (!TakeDown(node)) return;
  const std::vector<const Form*> forms = PutUp(node);
  if (FencesOf(node) == old_fences) return;
  trial.Keep();
  context.Count("fences removed", std::ssize(old_fences));
  Report(node, forms, context);
}

// ---- After a node

// Nothing reads it, and it is there to be waited for.
bool IsFenceOnResult(Node node) { return IsFence(node) && node.output().use_count() == 0; }

// Each waits for the one before, so that a waiter needs one edge. The first waits for `node`.
void FenceResults(Node node, Context context) {
  const Form* form = FormOf(node, Remedy::kFenceResults);
  if (form == nullptr) return;
  std::vector<Node> waiters = node.control_readers();
  std::erase_if(waiters, [](Node waiter) {
    return IsFence(waiter) ? IsFenceOnResult(waiter) : waiter.is_protected();
  });
  const auto is_feed = [](const Use& use) { return use.reader.is("_Feed"); };
  if (waiters.empty() || std::ranges::any_of(node.uses(), is_feed)) return;
  Node last = node;
  for (const Output result : node.outputs()) {
    if ((result.use_count() == 0 && !result.is_kept()) || !MayFence(result)) continue;
    const Node fence = NewFence(node, result, /*hides_shape=*/false);
    fence.AddControlInput(std::exchange(last, fence));
    Report(node, {form}, context);
  }
  if (last == node) return;
  for (const Node waiter : waiters) {
    waiter.RemoveControlInput(node);
    waiter.AddControlInput(last);
  }
}

void RemoveIfStale(Node fence_on_result, Context context) {
  if (FormOf(fence_on_result.input(0).node(), Remedy::kFenceResults) != nullptr) return;
  Trial trial;
  if (!RemoveFence(fence_on_result)) return;
  trial.Keep();
  context.Count("fences removed");
}

}  // namespace

void Fence(Node node, Context context) {
  if (IsFenceOnResult(node)) return RemoveIfStale(node, context);
  if (node.is_opaque() || node.is("_Feed") || IsFence(node)) return;
  FenceInputs(node, context);
  FenceResults(node, context);
}

}  // namespace grapnel::forms
