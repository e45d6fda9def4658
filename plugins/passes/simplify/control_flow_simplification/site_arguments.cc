// Arguments whose values are to be had in a simpler way. These rules only rewire their readers, and
// leave the arguments themselves to RemoveUnused.
#include <algorithm>
#include <map>

#include "loop_values.h"
#include "site_editor.h"

namespace grapnel::flow {
namespace {

// The edges by which a function computes with an argument, as opposed to handing it on.
std::vector<Use> WorkingUses(Node argument) {
  std::vector<Use> uses = argument.uses();
  const Attr index = argument.attr("index");
  std::erase_if(uses, [&](const Use& use) {
    return use.reader.is("_Retval") && use.reader.attr("index").integer() == index.integer();
  });
  return uses;
}

// The number of functions that compute with the argument.
size_t UserCount(const SiteEditor& editor, size_t index) {
  return std::ranges::count_if(editor.arguments(), [&](const std::vector<Node>& arguments) {
    return !WorkingUses(arguments[index]).empty();
  });
}

}  // namespace

// Readers can skip a loop only if it gives them nothing else to wait for.
bool ForwardInvariants(SiteEditor& editor) {
  const Site& loop = editor.site();
  if (!loop.is_loop() || loop.node().is_guarded()) return false;
  std::vector<bool> is_forwarded(loop.argument_count());
  for (size_t index = 0; index < is_forwarded.size(); ++index) {
    if (loop.node().output(index).use_count() == 0 || !editor.IsInvariant(index)) continue;
    is_forwarded[index] = true;
    editor.Count("unchanging loop variables found");
  }
  for (const Use& use : loop.node().uses()) {
    if (is_forwarded[use.port]) use.reader.SetInput(use.slot, loop.argument(use.port));
  }
  return editor.changed();
}

bool SinkConstants(SiteEditor& editor) {
  const Site& site = editor.site();
  for (size_t index = 0; index < site.argument_count(); ++index) {
    const Output value = site.argument(index);
    if (!value.constant() || !editor.IsInvariant(index)) continue;
    const size_t users = UserCount(editor, index);
    const bool is_a_move = users == 1 && !(site.is_loop() && editor.IsOutputNeeded(index));
    if (users == 0 || !IsPortableConstant(value, is_a_move ? site.node() : Node())) continue;
    editor.Own();
    for (const std::vector<Node>& arguments : editor.arguments()) {
      const std::vector<Use> uses = WorkingUses(arguments[index]);
      if (uses.empty()) continue;
      const Node copy =
          arguments[index].graph().Copy(value.node().name(), value.node(), {}, {{"_class", {}}});
      for (const Use& use : uses) use.reader.SetInput(use.slot, copy);
    }
    editor.Count("constants moved into bodies");
  }
  return editor.changed();
}

bool MergeEqualVariables(SiteEditor& editor) {
  std::map<Output, size_t> invariants;
  std::map<Counter, size_t> counters;
  for (size_t index = 0; index < editor.site().argument_count(); ++index) {
    const Output initial = editor.site().argument(index);
    size_t first = index;
    if (editor.IsInvariant(index)) {
      first = invariants.try_emplace(initial, index).first->second;
    } else if (const std::optional<Counter> counter =
                   CounterOf(initial, editor.arguments()[0][index], editor.NextValue(index))) {
      first = counters.try_emplace(*counter, index).first->second;
    }
    // Once loop variables are lowered, each carries the order of its own resource's effects.
    const bool is_resource = initial.type() == DType::kResource;
    if (first == index || is_resource || UserCount(editor, index) == 0) continue;
    editor.Own();
    for (const std::vector<Node>& arguments : editor.arguments()) {
      for (const Use& use : WorkingUses(arguments[index])) {
        use.reader.SetInput(use.slot, arguments[first]);
      }
    }
    editor.Count("equal arguments merged");
  }
  return editor.changed();
}

}  // namespace grapnel::flow
