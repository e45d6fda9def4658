// The graph from after is swept inputs first, as in the equivalence checking of circuits. A node
// that is the same op on equal tensors is equal, for free. Where it reads another tensor than it
// did, the two are cut out and tried on seeded values.
//
// A right edit may differ there all the same. It may rely on what comes before the cut, or a later
// edit may make the difference good. So an edit that differs is only a suspect. It is followed down
// past every other suspect, the cut is moved far up, and only what then still differs is a fault.

#include "host/interpreter/step_check.h"

#include <algorithm>

#include "host/interpreter/fault.h"
#include "host/interpreter/model_copy.h"
#include "host/interpreter/program.h"

namespace grapnel::host {
namespace {

constexpr size_t kMostCheckedNodes = 500'000;
constexpr int64_t kCheckedTensorBytes = 128 << 20;
constexpr int64_t kWorkOfScreening = 2'000'000'000;
constexpr int64_t kWorkOfConvicting = 4'000'000'000;
// Of cutting one node out, in the interpreter's units.
constexpr int64_t kWorkOfCutting = 1024;
constexpr size_t kMostReasons = 5;

// In nodes: how far up and down a difference is followed while screening, and then to convict.
constexpr int kNearWidening = 3;
constexpr int kNearReaders = 3;
constexpr int kFarWidenings[] = {48, 8};
constexpr int kFarReaders = 4;

// What the graphs of one step share.
struct CheckContext {
  Analysis& before;
  Model& after;
  Interpreter& interpreter;
  bool is_lenient = false;
  bool may_change_effects = false;
  bool may_change_interface = false;
  // The pass may have changed what a function is for, together with its callers.
  bool may_change_calls = false;
  bool is_restored = false;
  int64_t last_work = kWorkOfScreening;
  StepCheck result;

  void NoteUndecided(std::string reason, int64_t edits = 1) {
    result.Add({.undecided = edits, .reasons = {std::move(reason)}});
  }
};

class GraphCheck {
 public:
  GraphCheck(CheckContext& context, const Graph& before, const Graph& after)
      : context_(context),
        before_(before, context.interpreter),
        after_(after, context.interpreter),
        pairing_(before_, after_),
        notes_(after.capacity()) {}

  void Run() {
    for (const NodeId id : after_.order) Sweep(id);
    // By induction, the turn before was the same.
    for (const NodeId id : after_.order) {
      if (after_[id].role() != Role::kMerge) continue;
      for (uint32_t slot = 0; pairing_.TwinOf(id) != kNoNode && slot < after_[id].input_count;
           ++slot) {
        const TensorPair pair = InputPair(id, pairing_.TwinOf(id), slot);
        if (after_.graph.IsBackEdge(after_[id], pair.after) && Screen(pair) == kDiffers)
          context_.NoteUndecided("a variable of a loop is computed in another way");
      }
    }
    FindResults();
    for (const TensorPair& pair : results_) {
      if (Screen(pair) == kDiffers) Suspect(pair);
    }
    if (!suspects_.empty()) Convict();
  }

 private:
  enum Finding { kAgrees, kUnknown, kDiffers };

  // Of a node from after.
  struct Note {
    // For one that was left without a twin so that its readers are compared: how many such nodes
    // lead to it, and the pair that differed first.
    int deferrals = 0;
    std::optional<TensorPair> origin;
    // Whether it runs may have changed.
    bool is_reguarded = false;
    // It has a twin only because an input was taken for equal without proof.
    bool is_assumed = false;
    bool has_assumption_ahead = false;
    // Nodes between it and a suspect that it depends on, or -1.
    int distance = -1;
  };

  struct Screening {
    Finding finding = kAgrees;
    Spread spread = Spread::kOrdinary;
    // Of the nearest cut. In a wider one, other readers may hide it.
    std::string doubt;
  };

  // Where a suspect's difference would show.
  struct Observation {
    TensorPair pair;
    // Empty if a difference there is a fault.
    std::string doubt;
  };

  TensorPair InputPair(NodeId id, NodeId old_id, uint32_t slot) const {
    return {before_[old_id].edges[slot], after_[id].edges[slot]};
  }

  bool HasSameEdges(NodeId id, NodeId old_id) const {
    return std::ranges::equal(before_[old_id].edges, after_[id].edges, std::equal_to<Output>());
  }

  void Sweep(NodeId id) {
    const Node& node = after_[id];
    const NodeId old_id = pairing_.PredecessorOf(id);
    if (old_id != kNoNode && IsInput(node)) {
      // What a fed tensor would be if it were not fed is of no account.
      const Node& old_node = before_[old_id];
      const NodeId feed = IsAlwaysFed(old_node) ? old_id
                          : IsInput(old_node)   ? kNoNode
                                                : FeedOf({old_id});
      if (feed != kNoNode) return pairing_.AddTwins(feed, id);
    }
    const bool is_same =
        old_id != kNoNode && (IsSameOp(before_[old_id], node) || IsSameInput(old_id, id));
    Note& note = notes_[id];
    bool is_reguarded = !is_same || !HasSameEdges(id, old_id);
    for (const Output edge : node.edges) is_reguarded |= notes_[edge.node].is_reguarded;
    const bool was_in_branch = old_id != kNoNode && before_.places[old_id].is_in_branch;
    note.is_reguarded = is_reguarded && (was_in_branch || after_.places[id].is_in_branch);
    if (!is_same) {
      for (const Output edge : node.inputs()) Inherit(note, edge);
      return NoteChangedOp(id, old_id);
    }

    if (HasOperandsSwapped(old_id, id)) {
      ++context_.result.checked;
      return pairing_.AddTwins(old_id, id);
    }
    std::vector<TensorPair> differing;
    for (uint32_t slot = 0; slot < node.input_count; ++slot) {
      const TensorPair pair = InputPair(id, old_id, slot);
      if (after_.graph.IsBackEdge(node, pair.after)) continue;
      const Finding finding = Screen(pair);
      note.is_assumed |= finding == kUnknown;
      if (finding != kDiffers) continue;
      differing.push_back(pair);
      Inherit(note, pair.after);
      if (!note.origin) note.origin = pair;
    }
    // A Merge is compared by its readers whenever its branches have been edited.
    const bool is_join = node.role() == Role::kMerge && is_reguarded;
    if (after_.places[id].is_function_of_inputs &&
        (differing.empty() ? is_join : ++note.deferrals <= kNearReaders)) {
      return;
    }
    for (const TensorPair& pair : differing) Suspect(pair);
    note.is_assumed |= !differing.empty();
    pairing_.AddTwins(old_id, id);
  }

  // Of a commutative op. Compared in their order, both would be suspects.
  bool HasOperandsSwapped(NodeId old_id, NodeId id) const {
    const Node& node = after_[id];
    const auto& old_edges = before_[old_id].edges;
    return !node.is_opaque() && node.typing->signature->is_commutative && node.input_count == 2 &&
           old_edges[0] != old_edges[1] && pairing_.EqualOf(node.edges[0]) == old_edges[1] &&
           pairing_.EqualOf(node.edges[1]) == old_edges[0];
  }

  static bool IsAlwaysFed(const Node& node) {
    return node.role() == Role::kFeed && node.attr("always")->number() != 0;
  }

  // The node that stood for this tensor, if it is fed in every run.
  NodeId FeedOf(Output old_tensor) const {
    const NodeId feed = before_.graph.Find(FeedName(before_.graph, old_tensor));
    return feed != kNoNode && IsAlwaysFed(before_[feed]) ? feed : kNoNode;
  }

  // Its shape may have been stated anew, and it is fed the same all the same.
  bool IsSameInput(NodeId old_id, NodeId id) const {
    const Node& old_node = before_[old_id];
    return old_node.role() == Role::kPlaceholder && old_node.typing == after_[id].typing;
  }

  void Inherit(Note& note, Output source) const {
    if (pairing_.EqualOf(source)) return;
    note.deferrals = std::max(note.deferrals, notes_[source.node].deferrals);
    if (!note.origin) note.origin = notes_[source.node].origin;
  }

  void NoteChangedOp(NodeId id, NodeId old_id) {
    const Node& node = after_[id];
    changed_loops_ |= IsControlFlow(node.role());
    const bool has_no_reader = std::ranges::none_of(
        node.uses, [&](Use use) { return use.slot < after_[use.reader].input_count; });
    if (old_id != kNoNode && node.has(GRAPNEL_TRAIT_WRITES) && has_no_reader &&
        !context_.may_change_effects)
      context_.NoteUndecided(Describe(after_.graph, id) + " has effects, and was changed");
  }

  void Suspect(TensorPair pair) {
    if (std::ranges::count(suspects_, pair) == 0) suspects_.push_back(pair);
  }

  // What the world outside reads, beside the inputs of the _Retval nodes that stayed.
  void FindResults() {
    for (const NodeId old_id : before_.order) {
      const Node& old_node = before_[old_id];
      const NodeId id = old_node.keep.name ? after_.graph.Find(old_node.name) : kNoNode;
      for (int32_t port = 0;
           id != kNoNode &&
           std::cmp_less(port, std::min(old_node.output_count(), after_[id].output_count()));
           ++port) {
        if (after_[id].keep.name && after_[id].keep.HasPort(port) && old_node.keep.HasPort(port) &&
            FeedOf({old_id, port}) == kNoNode)
          results_.push_back({{old_id, port}, {id, port}});
      }
    }
    const std::vector<NodeId> old_results = before_.graph.Results();
    const std::vector<NodeId> new_results = after_.graph.Results();
    for (size_t i = 0; i < std::min(old_results.size(), new_results.size()); ++i) {
      if (pairing_.TwinOf(new_results[i]) == kNoNode)
        results_.push_back(InputPair(new_results[i], old_results[i], 0));
    }
  }

  absl::StatusOr<Fragment> Cut(const Pairing& pairing, TensorPair pair, int widening) {
    Interpreter& interpreter = context_.interpreter;
    if (interpreter.work() >= context_.last_work)
      return PastLimit("the step has more edits than one check takes");
    absl::StatusOr<Fragment> fragment = Fragment::Cut(pairing, pair, widening);
    const size_t nodes = fragment.ok() ? fragment->old_nodes.size() + fragment->new_nodes.size()
                                       : after_.order.size() / 16;
    interpreter.Charge(kWorkOfCutting * static_cast<int64_t>(nodes + 1)).IgnoreError();
    return fragment;
  }

  absl::StatusOr<std::optional<Counterexample>> Try(const Fragment& fragment,
                                                    TrialSettings::Purpose purpose, Spread first) {
    const auto has_state = [&](NodeId id) {
      return before_[id].has(GRAPNEL_TRAIT_VARIABLE) || before_[id].calls_functions;
    };
    if (!context_.is_restored && std::ranges::any_of(fragment.old_nodes, has_state))
      RestoreVariables();
    return RunTrials(pairing_, fragment, facts(), context_.interpreter,
                     {purpose, first, context_.is_lenient, context_.last_work});
  }

  // What the checkpoint does not give is seeded.
  void RestoreVariables() {
    Interpreter& interpreter = context_.interpreter;
    context_.is_restored = true;
    interpreter.limits.work = context_.last_work;
    interpreter.is_read_only = false;
    Restore(context_.before.model(), interpreter).IgnoreError();
    interpreter.is_read_only = true;
  }

  Inference& facts() const { return context_.before.ShapesOf(before_.graph); }

  Finding Screen(TensorPair pair) {
    if (pairing_.EqualOf(pair.after) == pair.before && !screened_.contains(pair)) return kAgrees;
    const auto [entry, is_new] = screened_.try_emplace(pair);
    if (!is_new) return entry->second.finding;
    const absl::StatusOr<Screening> screening = ScreenAnew(pair);
    if (screening.ok() && screening->finding == kDiffers)
      return (entry->second = *screening).finding;
    if (screening.ok()) {
      ++context_.result.checked;
    } else {
      entry->second.finding = kUnknown;
      notes_[pair.after.node].is_assumed |= !pairing_.EqualOf(pair.after);
      context_.NoteUndecided(Concat(screening.status().message()));
    }
    pairing_.AddEqual(pair);
    return entry->second.finding;
  }

  absl::StatusOr<Screening> ScreenAnew(TensorPair pair) {
    if (pairing_.AreCongruent(pair)) return Screening();
    ASSIGN_OR_RETURN(const Fragment near, Cut(pairing_, pair, 0));
    const auto found = Try(near, TrialSettings::kScreen, Spread::kOrdinary);
    if (found.ok() && !*found) return Screening();
    const Spread spread = found.ok() ? (*found)->spread : Spread::kOrdinary;
    const bool may_do_better =
        found.ok() ? !notes_[pair.after.node].origin : absl::IsOutOfRange(found.status());
    if (near.may_widen && may_do_better) {
      const absl::StatusOr<Fragment> wide = Cut(pairing_, pair, kNearWidening);
      const auto again = wide.ok() ? Try(*wide, TrialSettings::kScreen, spread) : wide.status();
      if (again.ok())
        return *again ? Screening{kDiffers, (*again)->spread, near.doubt} : Screening();
    }
    RETURN_IF_ERROR(found.status());
    return Screening{kDiffers, spread, near.doubt};
  }

  void FindAssumptionsAhead() {
    for (const TensorPair& pair : suspects_) notes_[pair.after.node].has_assumption_ahead = true;
    for (auto id = after_.order.rbegin(); id != after_.order.rend(); ++id) {
      const Note& note = notes_[*id];
      if (!note.is_assumed && !note.has_assumption_ahead) continue;
      for (const Output edge : after_[*id].inputs()) {
        if (!after_.graph.IsBackEdge(after_[*id], edge))
          notes_[edge.node].has_assumption_ahead = true;
      }
    }
  }

  // Why a node that cannot be run may not mind that an input differs. Empty if it must mind.
  std::string DoubtAt(NodeId id, int distance) const {
    const Node& node = after_[id];
    if (node.is_opaque() || after_.places[id].is_function_of_inputs) return "";
    const bool is_known = context_.interpreter.Knows(node) && !node.calls_functions;
    const bool has_doubt = notes_[id].has_assumption_ahead || (!is_known && distance == 0) ||
                           (IsControlFlow(node.role()) && changed_loops_);
    return has_doubt ? Describe(after_.graph, id) + " reads another value, which may be no fault"
                     : "";
  }

  std::vector<Observation> FollowSuspects() {
    FindAssumptionsAhead();
    const std::set<TensorPair> suspects(suspects_.begin(), suspects_.end());
    const auto distance_of = [&](TensorPair pair) {
      return suspects.contains(pair) ? 0 : notes_[pair.after.node].distance;
    };
    std::vector<Observation> observations;
    for (const NodeId id : after_.order) {
      const NodeId twin = pairing_.TwinOf(id);
      if (twin != kNoNode && IsAlwaysFed(before_[twin])) continue;
      Note& note = notes_[id];
      for (uint32_t slot = 0; slot < after_[id].input_count; ++slot) {
        const TensorPair pair =
            twin != kNoNode ? InputPair(id, twin, slot) : TensorPair{{}, after_[id].edges[slot]};
        const int distance = distance_of(pair);
        if (distance < 0 || after_.graph.IsBackEdge(after_[id], pair.after)) continue;
        if (twin == kNoNode || (after_.places[id].is_function_of_inputs &&
                                (note.has_assumption_ahead || distance < kFarReaders))) {
          note.distance = note.distance < 0 ? distance + 1 : std::min(note.distance, distance + 1);
        } else {
          observations.push_back({pair, DoubtAt(id, distance)});
        }
      }
    }
    for (const TensorPair& pair : results_) {
      if (distance_of(pair) >= 0)
        observations.push_back({pair, context_.may_change_interface
                                          ? "a result differs, and the pass gives up the interface"
                                          : ""});
    }
    return observations;
  }

  // Without all that was taken for equal on trust, and all that follows from that.
  Pairing ProvenPairing() const {
    Pairing proven = pairing_;
    std::vector<bool> is_tainted(after_.graph.capacity());
    for (const NodeId id : after_.order) {
      const auto reads_tainted = [&](Output edge) -> bool { return is_tainted[edge.node]; };
      is_tainted[id] =
          !IsInput(after_[id]) &&
          (notes_[id].is_assumed || std::ranges::any_of(after_[id].inputs(), reads_tainted));
      if (is_tainted[id]) proven.Forget(id);
    }
    return proven;
  }

  void Convict() {
    context_.last_work = std::max(context_.last_work, kWorkOfScreening + kWorkOfConvicting);
    const std::vector<Observation> observations = FollowSuspects();
    const Pairing proven = ProvenPairing();
    absl::Status doubt;
    std::set<TensorPair> seen;
    for (const Observation& observation : observations) {
      if (!seen.insert(observation.pair).second) continue;
      doubt.Update(Observe(proven, observation));
      if (!context_.result.fault.empty()) return;
    }
    if (doubt.ok()) {
      context_.result.checked += std::ssize(suspects_);
    } else {
      context_.NoteUndecided(Concat("an edit differs where it stands, but ", doubt.message()),
                             std::ssize(suspects_));
    }
  }

  // OK if the two agree there, or if a fault was noted.
  absl::Status Observe(const Pairing& proven, const Observation& observation) {
    absl::Status doubt;
    for (const int widening : kFarWidenings) {
      ASSIGN_OR_RETURN(const Fragment fragment, Cut(proven, observation.pair, widening));
      const TensorPair suspect = FirstSuspectIn(fragment);
      const auto found = Try(fragment, TrialSettings::kConvict, screened_.at(suspect).spread);
      doubt.Update(found.status());
      if (!found.ok()) continue;
      if (!*found) return absl::OkStatus();
      if (AgreesWithoutScreening(proven, fragment, widening, (*found)->spread))
        return Declined("it may make up for an earlier difference that no trial showed");
      if (!observation.doubt.empty()) return Declined(observation.doubt);
      if (!fragment.doubt.empty()) return Declined(fragment.doubt);
      for (const auto& [pair, screening] : screened_) {
        if (!screening.doubt.empty() && Holds(fragment, pair)) return Declined(screening.doubt);
      }
      if (after_.graph.is_function() && context_.may_change_calls)
        return Declined("the pass changed calls too");
      if (after_.graph.is_function() && HasNarrowerArguments())
        return Declined("the step changed what the function's callers pass");
      Blame(proven, suspect, fragment, **found);
      return absl::OkStatus();
    }
    return doubt;
  }

  // Screening may have taken two tensors for equal at the few sizes that fitted them. An edit that
  // makes up for their difference then looks wrong, until the new side computes its own.
  bool AgreesWithoutScreening(Pairing pairing, const Fragment& fragment, int widening,
                              Spread spread) {
    bool relies_on_screening = false;
    for (const TensorPair& pair : fragment.handed) {
      if (pairing.TwinOf(pair.after.node) != kNoNode) continue;
      pairing.Forget(pair.after.node);
      relies_on_screening = true;
    }
    if (!relies_on_screening) return false;
    const absl::StatusOr<Fragment> whole = Cut(pairing, fragment.pair, widening);
    const auto found = whole.ok() ? Try(*whole, TrialSettings::kConvict, spread) : whole.status();
    return found.ok() && !*found;
  }

  // A step may edit a caller, and then rely in the function on what is passed from then on.
  bool HasNarrowerArguments() const {
    Analysis now(context_.after, context_.before);
    Inference& new_facts = now.ShapesOf(after_.graph);
    const auto is_alike = [](grapnel_dim a, grapnel_dim b) { return a == b || !IsKnown(b); };
    return !std::ranges::equal(
        before_.graph.Arguments(), after_.graph.Arguments(), [&](NodeId old_id, NodeId id) {
          const Facts* was = facts().Of({old_id});
          const Facts* is = new_facts.Of({id});
          return was == nullptr || is == nullptr ||
                 ((was->constant || !is->constant) && was->has_rank == is->has_rank &&
                  std::ranges::equal(was->sizes, is->sizes, is_alike) &&
                  std::ranges::equal(was->items, is->items, is_alike));
        });
  }

  static bool Holds(const Fragment& fragment, TensorPair pair) {
    return fragment.old_nodes.contains(pair.before.node) ||
           std::ranges::count(fragment.leaves, pair.before, &Fragment::Leaf::tensor) > 0;
  }

  TensorPair FirstSuspectIn(const Fragment& fragment) const {
    const auto found =
        std::ranges::find_if(suspects_, [&](TensorPair pair) { return Holds(fragment, pair); });
    return found != suspects_.end() ? *found : suspects_.front();
  }

  // Shows the smallest piece that differs, and the fragment that convicted only if there is none.
  void Blame(const Pairing& proven, TensorPair suspect, const Fragment& whole,
             const Counterexample& proof) {
    context_.last_work = context_.interpreter.work() + kWorkOfScreening;
    StepCheck& result = context_.result;
    const TensorPair origin = notes_[suspect.after.node].origin.value_or(suspect);
    for (const TensorPair& pair : {origin, suspect}) {
      const absl::StatusOr<Fragment> piece = Cut(proven, pair, 0);
      // Two constants say little without the node that reads them.
      if (!piece.ok() || (piece->leaves.empty() && pair != suspect)) continue;
      const auto found = Try(*piece, TrialSettings::kIllustrate, screened_.at(pair).spread);
      if (!found.ok() || !*found) continue;
      result.fault = DescribeFault(proven, *piece, **found);
      break;
    }
    if (result.fault.empty()) result.fault = DescribeFault(proven, whole, proof);
    // A rule looks at the nodes around those that it replaces.
    result.test_case = ListAsCase(proven, Cut(proven, suspect, 1).value_or(whole), facts());
  }

  CheckContext& context_;
  const GraphView before_;
  const GraphView after_;
  Pairing pairing_;
  std::vector<Note> notes_;
  std::map<TensorPair, Screening> screened_;
  std::vector<TensorPair> results_;
  // In the order of the sweep.
  std::vector<TensorPair> suspects_;
  bool changed_loops_ = false;
};

// A function whose arguments or results changed is checked through its callers, which changed too.
bool HasSameSignature(const Graph& a, const Graph& b) {
  const auto is_same = [&](NodeId x, NodeId y) {
    return a[x].typing->inputs == b[y].typing->inputs &&
           a[x].typing->outputs == b[y].typing->outputs;
  };
  return std::ranges::equal(a.Arguments(), b.Arguments(), is_same) &&
         std::ranges::equal(a.Results(), b.Results(), is_same);
}

}  // namespace

std::string StepCheck::Summary() const {
  if (is_waived) return "nothing to check, since it gives up values";
  return Concat(checked, checked == 1 ? " edit" : " edits", " checked",
                undecided > 0 ? Concat(", ", undecided, " undecided") : "");
}

void StepCheck::Add(const StepCheck& other) {
  checked += other.checked;
  undecided += other.undecided;
  is_waived |= other.is_waived;
  for (const std::string& reason : other.reasons) {
    if (reasons.size() < kMostReasons && std::ranges::count(reasons, reason) == 0)
      reasons.push_back(reason);
  }
}

StepCheck CheckStep(Analysis& analysis, std::vector<const Handler*> kernels, const Pass& pass) {
  Model& model = analysis.model();
  const auto gives_up = [&](uint32_t part) { return (pass.gives_up_parts & part) != 0; };
  if (gives_up(GRAPNEL_GIVES_UP_VALUES)) return {.is_waived = true};
  const std::vector<Journal::NodeRecord> touched = model.journal().Touched();
  if (model.NodeCount() + touched.size() > kMostCheckedNodes) {
    return {.undecided = std::ssize(touched),
            .reasons = {Concat("the model has more than ", kMostCheckedNodes, " nodes")}};
  }
  const std::unique_ptr<Model> old_model = CopyAsFound(model);
  Analysis before(*old_model, analysis);
  Handlers evaluators(before, before.handlers(), std::move(kernels));
  Interpreter interpreter(model.ops(), evaluators);
  interpreter.limits = {.tensor_bytes = kCheckedTensorBytes, .turns = INT64_MAX};
  interpreter.is_read_only = interpreter.seeds_variables = true;
  CheckContext context = {before,
                          model,
                          interpreter,
                          gives_up(GRAPNEL_GIVES_UP_BITS),
                          gives_up(GRAPNEL_GIVES_UP_EFFECTS),
                          gives_up(GRAPNEL_GIVES_UP_INTERFACE)};

  std::set<GraphId> edited;
  for (const Journal::NodeRecord& record : touched) {
    edited.insert(record.graph);
    const Node& node = model[record.graph][record.id];
    context.may_change_calls |= pass.is_model_pass && node.alive && node.calls_functions;
  }
  for (const GraphId id : edited) {
    const Graph& graph = model[id];
    const Graph* old_graph =
        graph.is_function() ? old_model->FindFunction(graph.data().name) : &old_model->main();
    if (!graph.data().alive || old_graph == nullptr ||
        (graph.is_function() && !HasSameSignature(*old_graph, graph)))
      continue;
    GraphCheck(context, *old_graph, graph).Run();
    if (!context.result.fault.empty()) break;
  }
  return std::move(context.result);
}

}  // namespace grapnel::host
