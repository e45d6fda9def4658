// One turn of the rules that edit the functions of a site.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_SITE_EDITOR_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_SITE_EDITOR_H_

#include "site.h"

namespace grapnel::flow {

// The nodes that come after an effect which no control output waits for. Once a loop is lowered,
// each trip waits for the control outputs of the one before, and any other effect holds back only
// the variables that come after it.
NodeMap<bool> FindAfterLooseEffects(Graph body, bool (*is_effect)(Node));

/// A rule plans on the functions as they are, and calls `Own` only when it has something to do.
class SiteEditor {
 public:
  SiteEditor(Site site, const Library& library);

  const Site& site() const { return site_; }
  const Library& library() const { return library_; }
  /// For each function of the site.
  const std::vector<std::vector<Node>>& arguments() const { return arguments_; }
  /// Of the first function.
  const std::vector<Node>& results() const { return results_; }

  /// The tensor that a loop variable is on the next trip, seen through Identity nodes. None if the
  /// variable is also what makes the next trip wait for an effect.
  Output NextValue(size_t index);
  /// Whether the functions always get the tensor that the site does, and owe no order to it.
  bool IsInvariant(size_t index);
  bool IsOutputNeeded(size_t port) const;

  bool MayOwn() const;
  /// Makes the functions fit to edit. Their nodes keep their indices, but not their handles.
  void Own();

  void Count(std::string_view counter, int64_t amount = 1);
  bool changed() const { return changed_; }

 private:
  void FindSignature();

  Site site_;
  const Library& library_;
  std::vector<std::vector<Node>> arguments_;
  std::vector<Node> results_;
  std::optional<NodeMap<bool>> carries_order_;
  // The outputs before this one keep their ports.
  size_t fixed_ = 0;
  bool is_owned_ = false;
  bool changed_ = false;
};

// Each rule returns whether it changed anything. All but the first need `MayOwn`.

// site_arguments.cc
bool ForwardInvariants(SiteEditor& editor);
bool SinkConstants(SiteEditor& editor);
bool MergeEqualVariables(SiteEditor& editor);

// site_liveness.cc
bool RemoveUnused(SiteEditor& editor);

// site_invariants.cc. `may_be_dead` is whether the loop may lie behind a Switch.
bool HoistInvariants(SiteEditor& editor, bool may_be_dead);

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_SITE_EDITOR_H_
