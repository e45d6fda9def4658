// Turns the variables that serving only reads into constants, with their values from the
// checkpoint.
//
//   ReadVariableOp(VarHandleOp)          ->  Identity(Const)
//   ResourceGather(VarHandleOp, i)       ->  GatherV2(Const, i, 0)
//   While(i, VarHandleOp) {body: @f}     ->  While(i, Const) {body: @f_frozen}
//
// A variable that neither a signature nor an initializer can write has its restored value for as
// long as the model is served. The value takes the handle's own way, through Switch, Enter and the
// arguments of functions, so it is stored once however many functions read it. An update that can
// reach no result is removed first, and so is no write.
//
// A variable stays, with a remark, if it may be written, if its handle goes where a value cannot,
// if the checkpoint does not hold it, or if the file would grow too large.
//
// The collections describe a model that trains, so they go. So do the saved objects, unless some
// state may need them. The saver is trimmed to what stays, and goes if that is nothing.

#include <algorithm>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/inlining.hpp>
#include <set>

#include "dead_writes.h"
#include "loading.h"
#include "retyping.h"
#include "trimming.h"

namespace grapnel {
namespace {

constexpr uint32_t kLoadersParts = GRAPNEL_PART_OBJECTS | GRAPNEL_PART_SAVER |
                                   GRAPNEL_PART_LOCAL_VARIABLES | GRAPNEL_PART_INITIALIZERS;
// Allows for long names and attributes.
constexpr int64_t kSpareBytesPerNode = 512 - functions::kNodeBytes;

struct Settings {
  bool strict = false;
  bool quiet = false;
  int64_t max_bytes = INT32_MAX;
};

struct Variable {
  // Nodes with one shared name are one variable.
  std::vector<Node> nodes;
  int64_t bytes;
};

std::string Quoted(std::string_view text) { return '"' + std::string(text) + '"'; }

std::string Subject(Node holder) {
  return "the " + std::string(IsVariable(holder) ? "variable" : holder.op()) + " " +
         Quoted(holder.name());
}

// Without the functions that nothing calls, which are about to be pruned.
int64_t EstimateFileSize(Model model, const Reach& used, bool keeps_objects) {
  int64_t bytes = 0;
  for (const Graph graph : model.graphs()) {
    if (graph.is_function() && !keeps_objects && !used.Calls(graph)) continue;
    for (const Node node : graph.Nodes()) bytes += functions::BytesOf(node) + kSpareBytesPerNode;
  }
  return bytes;
}

// One whose branches only a collection keeps, and with them perhaps the writes to a variable.
bool HasDecidedSwitch(Graph main, const Reach& used) {
  return std::ranges::any_of(main.NodesWithOp("Switch", "RefSwitch").list(), [&](Node fork) {
    return used.contains(fork) && fork.input(1).facts().scalar().known();
  });
}

// One run of the pass.
class Freezer {
 public:
  Freezer(Model model, Context context, const Settings& settings)
      : model_(model),
        main_(model.main()),
        context_(context),
        settings_(settings),
        loading_(model) {}

  // Returns whether the result is worth the parts that were detached.
  bool Run() {
    const int64_t dead_writes =
        RemoveDeadWrites(main_, KeptWithout(model_, GRAPNEL_PART_OBJECTS | GRAPNEL_PART_SAVER),
                         loading_.used, loading_.saver);
    if (dead_writes > 0) loading_ = Loading(model_);
    const Reach none;
    HandleFlow flow(loading_.used, settings_.strict ? none : loading_.saver);
    JudgeResources();
    std::vector<Variable> variables = Select(flow);
    DropLargest(variables);
    if (is_refused_) return false;
    const bool is_worth_it = settings_.strict || !variables.empty() || dead_writes > 0 ||
                             model_.has_flags(GRAPNEL_MODEL_STALE_OBJECTS) ||
                             (!keeps_objects_ && !UnneededVariables().empty()) ||
                             (!staying_.empty() && HasDecidedSwitch(main_, loading_.used));
    if (!is_worth_it) return false;

    const bool is_saver_whole = !DetachLoader();
    RemoveUnneededNodes();
    FormerTypes values;
    for (const Variable& variable : variables) {
      if (!Freeze(variable, is_saver_whole, values)) return false;
    }
    Retype(main_, std::move(values), flow, context_);
    context_.Count("updates removed", dead_writes);
    return true;
  }

 private:
  void Remark(Node node, const std::string& text) const {
    if (!settings_.quiet) context_.Remark(node, text);
  }

  void Refuse(Node holder, const std::string& why, const std::string& remedy = "") {
    if (std::exchange(is_refused_, true)) return;
    context_.Refuse(Subject(holder) + " cannot be frozen: " + why + "; " + remedy +
                    "write a SavedModel instead");
  }

  void KeepObjectsFor(Node holder, const std::string& why) {
    if (why.empty() || std::exchange(keeps_objects_, true)) return;
    Remark({},
           "the saved objects and the whole checkpoint stay for " + Subject(holder) + ": " + why);
  }

  // Nothing in the graph says which of its tables and the like the saved objects make.
  void JudgeResources() {
    if (!model_.has_flags(GRAPNEL_MODEL_RESOURCE_OBJECTS)) return;
    for (const auto& entry : loading_.served.state()) {
      const Node holder = entry.second.front();
      const std::string why = IsVariable(holder) ? "" : loading_.WhyObjectsFill(holder);
      if (!settings_.strict) KeepObjectsFor(holder, why);
      if (settings_.strict && !why.empty()) Refuse(holder, "a loader must fill it");
    }
  }

  // Whether a fetch without outputs, as an initializer is, fills a variable that is not saved.
  bool IsFilledByFetch(Node variable) const {
    std::vector<Node> targets = model_.EntryPoints(GRAPNEL_ENTRY_SERVED);
    std::erase_if(targets, [](Node node) { return node.output_count() > 0; });
    return Reach(targets).Touches(variable) && model_.VariableSize(variable) < 0;
  }

  void Leave(Node holder, const std::string& why) {
    const StateName name = StateNameOf(holder);
    staying_.insert(name);
    if (!settings_.strict) {
      if (!IsVariable(holder)) return;
      if (loading_.has_objects) KeepObjectsFor(holder, loading_.WhyObjectsFill(holder));
      Remark(holder, Subject(holder) + " stays: " + why);
      if (!settings_.quiet) context_.Count("variables left");
      return;
    }
    if (!loading_.served.state().contains(name)) return;
    const bool is_restored = loading_.restore.state().contains(name);
    if (const Node initializer = is_restored ? Node() : loading_.UnfetchedInitializerOf(name)) {
      Refuse(holder, "a loader must fill it",
             "add its initializer " + Quoted(initializer.name()) +
                 " to --fetch and run that once, or ");
    } else if (is_restored || (IsVariable(holder) && !IsFilledByFetch(holder))) {
      Refuse(holder, why);
    }
  }

  // Empty if the variable is only read.
  std::string WhyNotConstant(const std::vector<Node>& nodes, HandleFlow& flow) const {
    for (const Node node : nodes) {
      if (!IsVariable(node) || node.graph().is_function()) {
        return "it is also made by " + Quoted(node.name()) + " in " + Quoted(node.graph().name());
      }
      const Node obstacle = flow.ObstacleTo(node);
      if (!obstacle) continue;
      if (obstacle == node) return "it is a local variable, or is itself fetched, fed or kept";
      return Quoted(obstacle.name()) + " (" + std::string(obstacle.op()) +
             ") writes it or needs it to be a variable";
    }
    return "";
  }

  std::vector<Variable> Select(HandleFlow& flow) {
    std::vector<Variable> variables;
    for (const auto& [name, nodes] : loading_.used.state()) {
      const Node first = nodes.front();
      if (!IsVariable(first)) {
        Leave(first, "a loader must fill it");
      } else if (const std::string why = WhyNotConstant(nodes, flow); !why.empty()) {
        Leave(first, why);
      } else if (const int64_t bytes = model_.VariableSize(first); bytes < 0) {
        Leave(first, model_.has_checkpoint()
                         ? "the checkpoint holds no numbers or strings for it alone"
                         : "no --checkpoint gives its value");
      } else {
        variables.push_back({nodes, std::min(bytes, kMaxTensorBytes + 1) * std::ssize(nodes)});
      }
    }
    return variables;
  }

  void DropLargest(std::vector<Variable>& variables) {
    if (variables.empty()) return;
    std::ranges::stable_sort(variables, {}, &Variable::bytes);
    int64_t limit = model_.LimitFile(settings_.max_bytes);
    int64_t size = EstimateFileSize(model_, loading_.used, keeps_objects_);
    int64_t whole_size = size;
    for (const Variable& variable : variables) whole_size += variable.bytes;
    if (whole_size <= limit) return;
    // A checkpoint must stay in any case, so later passes are left room to copy every weight.
    if (!settings_.strict) limit /= 2;
    size_t fitting = 0;
    while (fitting < variables.size() && (size += variables[fitting].bytes) <= limit) ++fitting;
    for (const Variable& variable : std::span(variables).subspan(fitting)) {
      Leave(variable.nodes.front(), "with its " + std::to_string(variable.bytes) +
                                        " bytes the file would pass " + std::to_string(limit) +
                                        ", which is all that it can take of its limit of " +
                                        std::to_string(settings_.max_bytes));
    }
    variables.resize(fitting);
  }

  // Those of the saver that do not stay.
  std::vector<Node> UnneededVariables() const {
    std::vector<Node> unneeded;
    for (const auto& [name, nodes] : loading_.saver.state()) {
      const auto is_outer = [](Node node) {
        return IsVariable(node) && !node.graph().is_function();
      };
      if (!staying_.contains(name) && std::ranges::all_of(nodes, is_outer))
        std::ranges::copy(nodes, std::back_inserter(unneeded));
    }
    return unneeded;
  }

  // Without a saver, a loader restores the variables that a collection lists.
  bool NeedsCheckpoint() const {
    return loading_.restore.has_unknown_ops() ||
           std::ranges::any_of(staying_, [&](const StateName& name) {
             return loading_.has_saver ? loading_.restore.state().contains(name)
                                       : IsVariable(loading_.used.state().at(name).front());
           });
  }

  // Lets go of all that loading no longer needs. Returns whether the frozen variables are among it.
  bool DetachLoader() {
    if (settings_.strict) {
      model_.Detach(kLoadersParts);
      return true;
    }
    if (keeps_objects_) return false;
    model_.Detach(GRAPNEL_PART_OBJECTS);
    if (!NeedsCheckpoint()) {
      model_.Detach(GRAPNEL_PART_SAVER);
      return true;
    }
    // The training graph may read what is about to go.
    RemoveUnneededNodes();
    const std::vector<Node> unneeded = UnneededVariables();
    if (unneeded.empty() || TrimSaver(loading_, unneeded)) return true;
    Remark({}, "the whole checkpoint stays, since its saver does more than save and restore");
    return false;
  }

  // The training graph may share a forwarding node with the served one, and cannot take a value.
  void RemoveUnneededNodes() const {
    const Reach needed(KeptWithout(model_, 0));
    for (const Node node : main_.Nodes()) {
      if (!needed.contains(node) && !(node.is("_Feed") && node.input(0).node().is_kept()))
        node.Remove();
    }
  }

  bool Freeze(const Variable& variable, bool is_saver_whole, FormerTypes& values) const {
    if (std::ranges::none_of(variable.nodes, &Node::alive)) return true;
    const Tensor value = model_.ReadVariable(variable.nodes.front());
    if (!value) return false;
    for (const Node node : variable.nodes) {
      if (!node.alive()) continue;
      const DType former = node.output().type();
      values[is_saver_whole ? AddConstantBeside(node, value) : MakeConstant(node, value)] = former;
    }
    context_.Count("variables frozen");
    return true;
  }

  static Node MakeConstant(Node variable, Tensor value) {
    variable.Mutate("Const", {}, {{"dtype", Attr::Type(value.type())}, {"value", Attr::Of(value)}});
    return variable;
  }

  // The saver goes on restoring and saving the variable.
  Node AddConstantBeside(Node variable, Tensor value) const {
    const Node constant = Builder(variable).Const(value);
    for (const Node source : variable.control_inputs()) constant.AddControlInput(source);
    for (const Use use : variable.uses()) {
      if (loading_.used.contains(use.reader)) use.reader.SetInput(use.slot, constant);
    }
    for (const Node reader : variable.control_readers()) {
      if (!loading_.used.contains(reader)) continue;
      reader.RemoveControlInput(variable);
      reader.AddControlInput(constant);
    }
    return constant;
  }

  Model model_;
  Graph main_;
  Context context_;
  Settings settings_;
  Loading loading_;
  std::set<StateName> staying_;
  bool keeps_objects_ = false;
  bool is_refused_ = false;
};

struct FreezeVariables {
  static constexpr auto kName = "freeze_variables";
  static constexpr auto kSummary = "Turns the variables that serving only reads into constants.";
  static constexpr auto kGivesUp =
      GivesUp{GRAPNEL_GIVES_UP_EFFECTS | GRAPNEL_GIVES_UP_INTERFACE,
              "The model no longer trains, and loads by its signatures alone."};

  Settings settings;

  void Describe(Options& options) {
    options.Add("strict", settings.strict,
                "Fail unless the result runs without a checkpoint or a loader.");
    options.Add("max_bytes", settings.max_bytes,
                "The largest variables stay if the file would pass this.", 0, INT32_MAX);
    options.Add("quiet", settings.quiet, "Leave it to a later run to say what stays, and why.");
  }

  void Run(Model model, Context context) const {
    if (!settings.strict && !model.has_checkpoint()) return;
    if (!settings.strict && model.has_flags(GRAPNEL_MODEL_NEEDS_OBJECTS)) {
      if (settings.quiet) return;
      return context.Remark({},
                            "the variables and the saved objects stay, since only those can run "
                            "a model with no signature, or a signature without outputs");
    }
    Trial trial;
    if (Freezer(model, context, settings).Run()) trial.Keep();
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("freeze_variables", "1.1", grapnel::FreezeVariables)
