#include "grapnel/sdk/inlining.hpp"

#include <algorithm>
#include <map>

#include "grapnel/sdk/effects.hpp"

namespace grapnel::functions {
namespace {

constexpr std::string_view kColocationPrefix = "loc:@";

bool IsMerge(Node node) { return node.is("Merge", "RefMerge"); }

// Nested calls would otherwise give names that grow with the square of their depth.
std::string ScopeOf(Node site) {
  constexpr size_t kLongestScope = 200;
  return std::string(site.name().substr(0, kLongestScope)).append("/");
}

// A call by op name runs on one device. Any other lends its device, or its task, where none is set.
std::string DeviceFor(Node node, Node site) {
  const std::string_view own = node.device();
  const std::string_view outer = site.device();
  if (own.empty() || Model().FindFunction(site.op())) return std::string(outer);
  if (!outer.starts_with("/job:") || own.find("job:") != std::string_view::npos) {
    return std::string(own);
  }
  std::string device;
  for (const std::string_view field : {"/job:", "/replica:", "/task:"}) {
    const size_t at = outer.find(field);
    if (at == std::string_view::npos || own.find(field) != std::string_view::npos) continue;
    device += outer.substr(at, outer.find('/', at + 1) - at);
  }
  return device.append(own.starts_with('/') ? "" : "/").append(own);
}

// Whether every reader of `site` waits for each write and check of the body, however TensorFlow
// runs it. A call runs its control outputs for any reader, and a branch only for a control edge.
bool RunsAllTraces(Node site, const Body& body, bool is_branch) {
  if (!body.awaits_traces) return false;
  if ((!is_branch && body.controls_await_traces) || Model().FindFunction(site.op())) return true;
  const bool is_waited_for = site.control_reader_count() > 0 || site.is_control_output();
  return (body.controls_await_traces || !is_waited_for) &&
         std::ranges::all_of(site.uses(),
                             [&](const Use& use) { return body.result_awaits_traces[use.port]; });
}

// Whether whatever waits for `function` waits for all its effects.
bool RunsAsAWhole(Graph function) {
  if (function.is_pure()) return true;
  const Body body(function);
  return !function.is_opaque() && body.controls_await_traces &&
         std::ranges::count(body.result_awaits_traces, false) == 0;
}

// The config of a call may allow soft placement where the session does not.
bool MayNeedSoftPlacement(Node site, const Body& body) {
  return !site.attr("config_proto").string().empty() &&
         std::ranges::any_of(body.nodes, [&](Node node) {
           const std::string_view device = node.device();
           return !device.empty() && device != site.device() && !device.ends_with("CPU:0") &&
                  !device.ends_with("cpu:0");
         });
}

}  // namespace

// One copy of a body, on its way into the graph.
class Splicer::Copy {
 public:
  Copy(Splicer& splicer, Node site, const Body& body, size_t first_argument)
      : splicer_(splicer),
        graph_(splicer.graph_),
        site_(site),
        body_(body),
        scope_(ScopeOf(site)),
        start_(splicer.Start(site)) {
    for (size_t slot = first_argument; const Node argument : body.function.arguments()) {
      Bind(argument, site.input(slot++));
    }
  }

  std::vector<Node> Run() {
    std::vector<Node> copies;
    for (const Node node : body_.nodes) copies.push_back(Add(node));
    for (const Node node : body_.nodes) {
      if (IsMerge(node)) CloseLoop(node);
      Colocate(node);
    }
    // An argument may be the very buffer of a reference variable, which what waits may update.
    const bool may_read_variable = start_ && std::ranges::any_of(site_.inputs(), [](Output input) {
                                     return input.may_change();
                                   });
    std::vector<Output> values;
    std::vector<Node> waits;
    for (const Node result : body_.function.results()) {
      values.push_back(Of(result.input(0)));
      if (body_.has_control_flow || may_read_variable) waits.push_back(values.back().Anchor());
    }
    for (const Node effect : body_.last_effects) waits.push_back(images_[effect].value.node());
    if (start_) waits.push_back(start_);
    splicer_.Finish(site_, values, waits);
    return copies;
  }

 private:
  struct Image {
    // For an argument the tensor passed, and for another node its copy.
    Output value;
    bool is_argument = false;
    bool follows_start = false;
  };

  // An Identity reads a reference when the call would have, and lets a Merge die with the call.
  void Bind(Node argument, Output value) {
    const auto is_merge = [](const Use& use) { return IsMerge(use.reader); };
    const bool is_copied = value.type() != argument.output().type() ||
                           (start_ && std::ranges::any_of(argument.uses(), is_merge));
    if (is_copied) {
      value = graph_.Add(scope_ + std::string(argument.name()), "Identity", {value},
                         {{"T", argument.attr("T")}}, site_);
      if (start_) value.node().AddControlInput(start_);
    }
    images_[argument] = {value, true, is_copied};
  }

  // None for the back edge of a loop, until its source is copied.
  Output Of(Output tensor) {
    const Image& image = images_[tensor.node()];
    return image.is_argument || !image.value ? image.value
                                             : image.value.node().output(tensor.port());
  }

  bool MustFollowStart(Node node) const {
    if (splicer_.has_control_flow_ || HasEffects(node)) return true;
    return site_.has_control_inputs() && !node.is("Const");
  }

  Node Add(Node node) {
    std::vector<Output> inputs = node.inputs();
    for (Output& input : inputs) input = Of(input);
    const auto forward = std::ranges::find_if(inputs, [](Output input) { return !!input; });
    if (forward != inputs.end()) std::ranges::replace(inputs, Output(), Output(*forward));
    std::vector<NamedAttr> attrs;
    if (node.is("Enter", "RefEnter")) attrs.emplace_back("frame_name", FrameFor(node));

    const Node copy = graph_.Copy(scope_ + std::string(node.name()), node, inputs, attrs);
    copy.SetDevice(DeviceFor(node, site_));
    for (const Node source : node.control_inputs()) {
      const Image image = images_[source];
      copy.AddControlInput(image.is_argument ? image.value.Anchor() : image.value.node());
    }
    bool follows_start = start_ && std::ranges::any_of(Predecessors(node), [&](Node source) {
                           return images_[source].follows_start;
                         });
    // A loop starts as a whole, since a node inside it cannot wait for one outside.
    if (start_ && !follows_start && (node.is_control_flow() || MustFollowStart(node))) {
      copy.AddControlInput(start_);
      follows_start = true;
    }
    images_[node] = {copy, false, follows_start};
    return copy;
  }

  // Loops of one name would be one loop.
  Attr FrameFor(Node enter) {
    const std::string_view original = enter.attr("frame_name").string();
    Attr& frame = frames_[original];
    if (frame) return frame;
    const std::string stem = scope_ + std::string(original);
    std::string name = stem;
    for (size_t n = splicer_.frames_.size(); !splicer_.frames_.insert(name).second; ++n) {
      name = stem + "_" + std::to_string(n);
    }
    return frame = Attr::String(name);
  }

  void CloseLoop(Node merge) {
    const Node copy = images_[merge].value.node();
    for (size_t slot = 0; slot < merge.input_count(); ++slot) {
      copy.SetInput(slot, Of(merge.input(slot)));
    }
  }

  void Colocate(Node node) {
    const Attr group = node.own_attr("_class");
    if (!group) return;
    std::vector<std::string> entries;
    for (const std::string_view entry : group.strings()) {
      if (!entry.starts_with(kColocationPrefix)) continue;
      const Node leader = body_.function.Find(entry.substr(kColocationPrefix.size()));
      Node image = leader ? images_[leader].value.node() : Node();
      if (image.op() == "_Feed") image = image.input(0).node();
      if (image) entries.push_back(std::string(kColocationPrefix).append(image.name()));
    }
    const std::vector<std::string_view> views(entries.begin(), entries.end());
    images_[node].value.node().SetAttr("_class", views.empty() ? Attr() : Attr::Strings(views));
  }

  Splicer& splicer_;
  Graph graph_;
  Node site_;
  const Body& body_;
  std::string scope_;
  Node start_;
  NodeMap<Image> images_;
  std::map<std::string_view, Attr> frames_;
};

Splicer::Splicer(Graph graph)
    : graph_(graph),
      has_in_place_ops_(HasInPlaceOps(graph)),
      has_control_flow_(HasControlFlow(graph)),
      is_after_prunable_(FindAfterPrunableEffects(graph)) {
  for (const Node enter : graph.NodesWithOp("Enter", "RefEnter")) {
    frames_.emplace(enter.attr("frame_name").string());
  }
}

Obstacle Splicer::Check(Node site, const Body& body, size_t first_argument) const {
  if (const Obstacle mark = MarkOn(site); !mark.empty()) return mark;
  if (!body.obstacle.empty()) return body.obstacle;
  if (has_in_place_ops_) return "its graph holds an in-place op";
  const std::vector<Output> inputs = site.inputs();
  if (!Fits(body.function, std::span(inputs).subspan(first_argument), site.outputs())) {
    return "it does not fit its function";
  }
  if (!RunsAllTraces(site, body, /*is_branch=*/first_argument > 0) || HoldsPrunableSites(body))
    return "TensorFlow may prune an effect of its body";
  if (!NeedsPrunableInputs(site, body, first_argument))
    return "TensorFlow may prune an effect before one of its arguments";
  return MayNeedSoftPlacement(site, body) ? "its body may need soft placement" : Obstacle();
}

bool Splicer::HasPrunableInput(Node site) const {
  return std::ranges::any_of(site.inputs(),
                             [&](Output input) { return is_after_prunable_[input.node()]; });
}

// Whether each argument that comes after such an effect is needed by every reader of `site`.
bool Splicer::NeedsPrunableInputs(Node site, const Body& body, size_t first_argument) const {
  std::vector<Node> arguments;
  for (size_t slot = first_argument; const Node argument : body.function.arguments()) {
    if (is_after_prunable_[site.input(slot++).node()]) arguments.push_back(argument);
  }
  if (arguments.empty()) return true;
  const auto need_them = [&](List<Node> roots) {
    // A call in between may leave an argument of its own unread.
    const NodeSet needed = Ancestors(roots, [](Node node) { return node.calls_functions(); });
    return std::ranges::all_of(arguments, [&](Node argument) { return needed.contains(argument); });
  };
  const std::vector<Node> results = body.function.results();
  if (site.control_reader_count() > 0 || site.is_control_output()) {
    // To wait for it is to wait for its control outputs or for its results, by the kind of call.
    std::vector<Node> controls;
    std::ranges::copy_if(body.nodes, std::back_inserter(controls), &Node::is_control_output);
    if (!need_them(controls) || !need_them(results)) return false;
  }
  return std::ranges::all_of(results, [&](Node result) {
    const Output output = site.output(result.attr("index").integer());
    return (output.use_count() == 0 && !output.is_kept()) || need_them({result});
  });
}

// TensorFlow may run a nested call, branch or loop as a whole where it stands, and take it apart
// once it has moved. So its effects must not depend on which is done.
bool Splicer::HoldsPrunableSites(const Body& body) const {
  std::set<Graph> seen = {body.function};
  for (std::vector<Graph> todo = {body.function}; !todo.empty();) {
    const Graph function = todo.back();
    todo.pop_back();
    std::optional<NodeMap<bool>> is_after;
    for (const Node site : function.NodesWith(GRAPNEL_TRAIT_CALLS)) {
      if (!is_after) is_after = FindAfterPrunableEffects(function);
      if (std::ranges::any_of(site.inputs(),
                              [&](Output input) { return (*is_after)[input.node()]; }))
        return true;
      if (!MattersIfRun(site)) continue;
      for (const Graph callee : site.callees()) {
        if (unprunable_.contains(callee) || !seen.insert(callee).second) continue;
        if (!RunsAsAWhole(callee)) return true;
        todo.push_back(callee);
      }
    }
  }
  seen.erase(body.function);
  unprunable_.merge(seen);
  return false;
}

std::vector<Node> Splicer::Splice(Node site, const Body& body, size_t first_argument) {
  const bool is_after_prunable = is_after_prunable_[site];
  std::vector<Node> copies = Copy(*this, site, body, first_argument).Run();
  for (const Node copy : copies) is_after_prunable_[copy] = is_after_prunable;
  has_control_flow_ |= body.has_control_flow;
  return copies;
}

void Splicer::Bypass(Node site, List<Output> values) {
  const Node start = Start(site);
  start ? Finish(site, values, {start}) : Finish(site, values, {});
}

// None if the site waits for no effect, branch or loop.
Node Splicer::Start(Node site) const {
  std::vector<Node> waits = site.control_inputs();
  for (const Output input : site.inputs()) {
    if (IsWorthWaitingFor(input)) waits.push_back(input.Anchor());
  }
  if (waits.empty()) return {};
  const Node start = graph_.Add(ScopeOf(site) + "start", "NoOp", {}, {}, site);
  for (const Node wait : waits) start.AddControlInput(wait);
  return start;
}

void Splicer::Finish(Node site, List<Output> values, List<Node> waits) const {
  const bool is_after_prunable = is_after_prunable_[site];
  Node done;
  if (!waits.empty()) done = graph_.Add(ScopeOf(site) + "done", "NoOp", {}, {}, site);
  for (const Node wait : waits) done.AddControlInput(wait);
  if (site.is_control_output()) {
    site.SetControlOutput(false);
    if (done) done.SetControlOutput(true);
  }

  if (site.is_kept()) {
    for (const NamedAttr& attr : site.own_attrs()) {
      if (attr.name.starts_with('_') && attr.name != "_class") site.SetAttr(attr.name, {});
    }
    std::vector<DType> types;
    for (const Output output : site.outputs()) types.push_back(output.type());
    for (const Node source : site.control_inputs()) site.RemoveControlInput(source);
    if (types.empty()) {
      site.Mutate("NoOp", {});
    } else if (types.size() == 1) {
      site.Mutate("Identity", values, {{"T", Attr::Type(types[0])}});
    } else {
      site.Mutate("IdentityN", values, {{"T", Attr::Types(types)}});
    }
    if (done) site.AddControlInput(done);
    return;
  }

  std::vector<Output> outputs(values.size());
  for (const Use& use : site.uses()) {
    Output& output = outputs[use.port];
    const DType type = site.output(use.port).type();
    if (!output && !done && values[use.port].type() == type) output = values[use.port];
    if (!output) {
      output = graph_.Add(ScopeOf(site) + "output", "Identity", {values[use.port]},
                          {{"T", Attr::Type(type)}}, site);
      if (done) output.node().AddControlInput(done);
      is_after_prunable_[output.node()] = is_after_prunable;
    }
    use.reader.SetInput(use.slot, output);
  }
  for (const Node reader : site.control_readers()) {
    reader.RemoveControlInput(site);
    if (done) reader.AddControlInput(done);
  }
  site.Remove();
}

}  // namespace grapnel::functions
