#include "loading.h"

#include <algorithm>
#include <grapnel/sdk/effects.hpp>
#include <grapnel/sdk/walks.hpp>

namespace grapnel {
namespace {

constexpr uint32_t kRestoringParts = GRAPNEL_PART_OBJECTS | GRAPNEL_PART_SAVER;

// The nodes that `part` alone keeps, once `gone` is.
std::vector<Node> KeptOnlyBy(Model model, uint32_t part, uint32_t gone) {
  const NodeSet others(KeptWithout(model, part | gone));
  std::vector<Node> nodes = KeptWithout(model, gone);
  std::erase_if(nodes, [&](Node node) { return others.contains(node); });
  return nodes;
}

void DetachUnusedLocalVariables(Model model) {
  const std::vector<Node> local = KeptOnlyBy(model, GRAPNEL_PART_LOCAL_VARIABLES, kRestoringParts);
  if (!local.empty()) {
    const Reach used(KeptWithout(model, GRAPNEL_PART_LOCAL_VARIABLES | kRestoringParts));
    const auto is_used = [&](Node node) { return IsVariable(node) && used.Touches(node); };
    if (std::ranges::any_of(local, is_used)) return;
  }
  model.Detach(GRAPNEL_PART_LOCAL_VARIABLES);
}

}  // namespace

std::vector<Node> KeptWithout(Model model, uint32_t parts) {
  const Trial undone;
  model.Detach(parts);
  std::vector<Node> nodes = model.main().Nodes().list();
  std::erase_if(nodes, [](Node node) { return !node.is_kept(); });
  return nodes;
}

Loading::Loading(Model model)
    : has_objects(model.has_flags(GRAPNEL_MODEL_HAS_OBJECTS)),
      has_saver(!model.EntryPoints(GRAPNEL_ENTRY_RESTORE).empty()) {
  model.Detach(GRAPNEL_PART_COLLECTIONS);
  DetachUnusedLocalVariables(model);
  used = Reach(KeptWithout(model, kRestoringParts));
  served = Reach(model.EntryPoints(GRAPNEL_ENTRY_SERVED));
  initializers = Reach(model.EntryPoints(GRAPNEL_ENTRY_INITIALIZER));
  restore = Reach(model.EntryPoints(GRAPNEL_ENTRY_RESTORE));
  saver = Reach(KeptOnlyBy(model, GRAPNEL_PART_SAVER, GRAPNEL_PART_OBJECTS));
  for (const Node entry : model.EntryPoints(GRAPNEL_ENTRY_INITIALIZER)) {
    std::vector<Node> effects =
        Ancestors({entry}, [&](Node node) { return served.contains(node); }).list();
    std::erase_if(effects, [](Node node) { return !functions::LeavesTrace(node); });
    unfetched_.push_back({entry, Reach(std::move(effects))});
  }
}

std::string Loading::WhyObjectsFill(Node holder) const {
  const StateName name = StateNameOf(holder);
  const bool is_restored = restore.state().contains(name);
  if (IsVariable(holder) && is_restored) return "";
  if (!IsShared(holder)) return "it has no name by which an initializer could find it";
  if (is_restored) return "tf.saved_model.save would not save its contents again without them";
  return initializers.state().contains(name) ? "" : "neither the saver nor an initializer fills it";
}

Node Loading::UnfetchedInitializerOf(const StateName& name) const {
  for (const auto& [entry, effects] : unfetched_) {
    if (effects.state().contains(name)) return entry;
  }
  return {};
}

}  // namespace grapnel
