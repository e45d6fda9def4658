#include "datasets/flows.h"

#include <algorithm>

#include "datasets/shuffles.h"
#include "datasets/traits.h"
#include "grapnel/sdk/datasets/functions.hpp"
#include "grapnel/sdk/effects.hpp"

namespace grapnel::datasets {
namespace {

constexpr unsigned kUnknownOrigin = kAssertsNext - 1;
constexpr unsigned kUnknownFate = kRestarted | kCutShort | kErrorsIgnored | kEscapes;
// Calls that nest deeper are taken to have effects.
constexpr int kMaxCallDepth = 32;

bool IgnoresErrors(Node stage) {
  return stage.is("IgnoreErrorsDataset", "ExperimentalIgnoreErrorsDataset");
}

bool IsFusedShuffle(Node stage) {
  return stage.is("ShuffleAndRepeatDataset", "ShuffleAndRepeatDatasetV2");
}

bool DoesRealWork(Node stage) {
  return (TraitsOf(stage) & kWrapper) == 0 &&
         !stage.is("TakeDataset", "SkipDataset", "RepeatDataset", "AssertCardinalityDataset");
}

// How many passes it makes over its input. Negative if there may be no end to them.
int64_t PassCount(Node stage) {
  if (stage.is("RepeatDataset")) return IntInput(stage, 1).value_or(-1);
  return IsFusedShuffle(stage) ? IntInput(stage, 4).value_or(-1) : 1;
}

size_t ReaderCount(Node stage) {
  return stage.output().use_count() + (stage.output().is_kept() ? 1 : 0);
}

bool HasOwnErrors(Node stage) {
  if (IsMap(stage)) return MayFail(Callback(stage));
  if (IsFilter(stage)) return !IsTotalPredicate(Callback(stage));
  if (IsBatch(stage)) return !AllKnown(ElementShapes(stage.input(0).node()));
  return (TraitsOf(stage) & kFails) != 0;
}

unsigned FateBy(const DatasetOptions& options) {
  return (options.forbids_rewrite() ? kRewriteForbidden : 0) |
         (options.allows_any_order() ? kAnyOrderAllowed : 0);
}

DatasetOptions OptionsOf(Node stage, Rewrite rewrite) {
  return {stage.attr("serialized_options").string(), rewrite};
}

}  // namespace

Survey::Flows::Flows(Model model, Rewrite rewrite) : rewrite_(rewrite) {
  for (const Graph graph : model.graphs()) {
    has_in_place_ops_ |= functions::HasInPlaceOps(graph);
    for (const Node stage : graph.NodesWithOp("OptionsDataset")) {
      fate_by_any_options_ |= FateBy(OptionsOf(stage, rewrite));
    }
    for (const Node iterator : graph.NodesWithOp("OneShotIterator")) {
      for (const Graph factory : iterator.callees()) factories_.insert(factory);
    }
  }
}

void Survey::Flows::Trace(const NodeRange& nodes) {
  std::vector<Node> stages;
  for (const Node node : nodes) {
    if ((TraitsOf(node) & kConsumer) == 0 &&
        (TraitsOf(node) != 0 || node.is("AssertNextDataset", "ExperimentalAssertNextDataset"))) {
      stages.push_back(node);
      FindOrigin(node);
    }
  }
  std::for_each(stages.rbegin(), stages.rend(), [&](Node stage) { FindFate(stage); });
}

const Survey::Flows::Flow& Survey::Flows::Find(Node stage) const {
  static constexpr Flow kUnknown = {kUnknownOrigin, kUnknownFate, {}};
  const auto found = flows_.find(stage);
  return found != flows_.end() ? found->second : kUnknown;
}

void Survey::Flows::FindOrigin(Node stage) {
  Flow flow;
  unsigned& origin = flow.origin;
  for (const Output input : stage.inputs()) {
    if (input.type() != DType::kVariant && input.type() != DType::kInvalid) continue;
    origin |= Find(input.node()).origin;
    flow.options.Merge(Find(input.node()).options);
  }
  if (stage.is("OptionsDataset")) flow.options.Merge(OptionsOf(stage, rewrite_));

  const unsigned traits = TraitsOf(stage);
  if (traits == 0) origin |= kAssertsNext;
  if (DoesRealWork(stage)) origin &= ~kWorksAhead;
  if ((traits & kAsynchronous) != 0) origin |= kWorksAhead;
  if ((traits & kPositional) != 0 && (origin & kReorders) != 0) origin |= kVaries;
  if ((traits & kDrops) != 0 && (origin & kEndless) != 0) origin |= kMayStall;
  if (stage.is("TakeDataset") && IntInput(stage, 1) >= 0) origin &= ~kEndless;
  if (PassCount(stage) < 0) origin |= kEndless;
  if (HasOwnErrors(stage)) origin |= kMayFail;
  if (IgnoresErrors(stage)) origin &= ~kMayFail;
  if ((IsShuffle(stage) || IsFusedShuffle(stage)) && Reshuffles(stage)) {
    origin |= kReorders | (IsSeeded(stage) ? kCountsPasses : 0);
    if (SharesSeedGenerator(stage)) origin |= kHasEffects;
  }
  // A pass that one reader begins changes the order that another gets.
  if ((origin & kCountsPasses) != 0 && ReaderCount(stage) > 1) origin |= kHasEffects;
  if (stage.calls_functions() && HasEffects(stage, 0)) origin |= kHasEffects | kVaries;
  for (const Graph callee : stage.callees()) {
    if (!callee.NodesWithOp("RepeatDataset", "ShuffleAndRepeatDataset").empty()) origin |= kEndless;
  }
  flows_[stage] = flow;
}

void Survey::Flows::FindFate(Node stage) {
  Flow& flow = flows_[stage];
  if (ReaderCount(stage) > 1) flow.fate |= kRestarted;
  if (stage.output().is_kept()) flow.fate |= FateBy(flow.options);
  for (const Use& use : stage.output().uses()) flow.fate |= FateThrough(use, stage);
}

unsigned Survey::Flows::FateThrough(const Use& use, Node stage) const {
  const Node reader = use.reader;
  const unsigned traits = TraitsOf(reader);
  const unsigned by_options = FateBy(Find(stage).options);
  const bool is_iterated = use.slot == 0 || (traits & kJoins) != 0;

  if (reader.is("_Retval") &&
      (!reader.graph().is_function() || factories_.contains(reader.graph())))
    return by_options;
  if ((traits & kConsumer) != 0 && is_iterated) return by_options;
  if (traits == 0 || !is_iterated) {
    const bool hands_on = reader.has(GRAPNEL_TRAIT_VIEW | GRAPNEL_TRAIT_CALLS) ||
                          reader.is("_Retval") || (reader.is_opaque() && reader.calls_functions());
    const bool inspects = traits == 0 && !hands_on;
    return kUnknownFate | fate_by_any_options_ | (inspects ? kInspected : 0);
  }

  unsigned fate = Find(reader).fate;
  if (PassCount(reader) != 1) fate |= kRestarted;
  if (IgnoresErrors(reader)) fate |= kErrorsIgnored;
  // Without the attribute, a map takes an OutOfRange error for the end.
  if ((traits & kStops) != 0 || (IsMap(reader) && !reader.attr("preserve_cardinality").boolean())) {
    fate |= kCutShort;
  }
  return fate;
}

bool Survey::Flows::HasEffects(Graph function, int depth) {
  if (function.is_pure()) return false;
  // The first answer stands while the body is read, which ends a recursion.
  const auto [entry, is_new] = effects_.try_emplace(function, true);
  if (is_new && !function.is_opaque() && depth < kMaxCallDepth) {
    entry->second = std::ranges::any_of(function.Nodes().list(),
                                        [&](Node node) { return HasEffects(node, depth + 1); });
  }
  return entry->second;
}

// A failed check changes nothing, and a source is stateful only so that it is not folded.
bool Survey::Flows::HasEffects(Node node, int depth) {
  constexpr uint32_t kTouchesState = GRAPNEL_TRAIT_READS | GRAPNEL_TRAIT_WRITES |
                                     GRAPNEL_TRAIT_DRAWS | GRAPNEL_TRAIT_OVERWRITES |
                                     GRAPNEL_TRAIT_VARIABLE;
  if (!node.has(kTouchesState)) return false;
  const bool is_stage = TraitsOf(node) != 0 && (TraitsOf(node) & kConsumer) == 0;
  if (!node.calls_functions()) return !is_stage;
  const std::vector<Graph> callees = node.callees();
  return !(is_stage || node.has(GRAPNEL_TRAIT_CALLS)) || callees.empty() ||
         std::ranges::any_of(callees, [&](Graph callee) { return HasEffects(callee, depth); });
}

}  // namespace grapnel::datasets
