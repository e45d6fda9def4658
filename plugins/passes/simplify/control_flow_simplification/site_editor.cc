#include "site_editor.h"

#include <algorithm>

#include <grapnel/sdk/effects.hpp>
#include "loop_values.h"

namespace grapnel::flow {
namespace {

Output ThroughIdentities(Output tensor) {
  while (tensor.node().is("Identity") && tensor.node().is_rewritable()) {
    tensor = tensor.node().input(0);
  }
  return tensor;
}

}  // namespace

NodeMap<bool> FindAfterLooseEffects(Graph body, bool (*is_effect)(Node)) {
  std::vector<Node> effects = body.Nodes().list();
  std::vector<Node> control_outputs = effects;
  std::erase_if(control_outputs, [](Node node) { return !node.is_control_output(); });
  NodeMap<bool> is_awaited;
  MarkAncestors(std::move(control_outputs), is_awaited);
  std::erase_if(effects, [&](Node node) { return is_awaited[node] || !is_effect(node); });
  NodeMap<bool> marks;
  MarkDescendants(std::move(effects), marks);
  return marks;
}

SiteEditor::SiteEditor(Site site, const Library& library)
    : site_(std::move(site)), library_(library) {
  FindSignature();
  if (site_.is_loop() && Model().is_trainable()) fixed_ = 2;
  for (const Output output : site_.node().outputs()) {
    if (output.is_kept()) fixed_ = std::max(fixed_, output.port() + 1);
  }
}

void SiteEditor::FindSignature() {
  arguments_.clear();
  for (const Graph function : site_.functions()) arguments_.push_back(function.arguments());
  results_ = site_.functions()[0].results();
}

Output SiteEditor::NextValue(size_t index) {
  const Graph body = site_.functions()[0];
  if (!carries_order_)
    carries_order_ =
        body.is_pure() ? NodeMap<bool>() : FindAfterLooseEffects(body, functions::HasEffects);
  const Node result = results_[index];
  return (*carries_order_)[result] ? Output() : ThroughIdentities(result.input(0));
}

bool SiteEditor::IsInvariant(size_t index) {
  if (!site_.is_loop()) return true;
  const Output next = NextValue(index);
  return next == arguments_[0][index] || AreEqualConstants(next, site_.argument(index));
}

bool SiteEditor::IsOutputNeeded(size_t port) const {
  return port < fixed_ || site_.node().output(port).use_count() > 0;
}

bool SiteEditor::MayOwn() const {
  return std::ranges::all_of(site_.functions(), [&](Graph function) {
    return !library_.calls.is_shared(function) ||
           library_.calls.MayCopy(function, library_.max_growth_bytes);
  });
}

void SiteEditor::Own() {
  if (std::exchange(is_owned_, true)) return;
  site_.Own(library_.calls);
  FindSignature();
}

void SiteEditor::Count(std::string_view counter, int64_t amount) {
  if (amount > 0) library_.context.Count(counter, amount);
  changed_ = true;
}

}  // namespace grapnel::flow
