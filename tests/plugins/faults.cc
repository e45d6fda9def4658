// Every way in which a plugin can go wrong.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <grapnel/match.hpp>
#include <grapnel/plugin.hpp>
#include <stdexcept>

namespace {

using namespace grapnel;

void EatMemory() {
  constexpr int kMostChunks = 64;
  std::vector<std::string> hoard;
  hoard.reserve(kMostChunks);
  for (int i = 0; i < kMostChunks; ++i) hoard.emplace_back(16 << 20, 'x');
  sleep(60);
}

void Misbehave(std::string_view how) {
  if (how == "segfault") std::raise(SIGSEGV);
  if (how == "abort") std::abort();
  if (how == "throw") throw std::runtime_error("it threw this");
  if (how == "exit") std::exit(0);
  if (how == "quick_exit") _exit(0);
  if (how == "hang") sleep(60);
  if (how == "eat") EatMemory();
  if (how == "print") std::puts("chatter");
}

constexpr match::Rule kEndless[] = {
    {"Sigmoid", "sigmoids renewed",
     [](Node node) -> match::Rewrite { return Builder(node).Copy(node, node.inputs()); }}};

struct Fault {
  static constexpr auto kName = "fault";
  static constexpr auto kSummary = "Makes a valid edit to the example classifier, then goes wrong.";

  std::string_view how = "";
  void Describe(Options& options) { options.Add("how", how, "What goes wrong."); }

  void Run(Graph graph, Context context) const {
    const Node gate = graph.Find("gate");
    const Node scores = graph.Find("scores");
    gate.SetDevice("/cpu:0");
    Misbehave(how);
    if (how == "bad_handle") Node(gate.raw() + 1000).name();
    if (how == "bad_slot") gate.input(7);
    if (how == "bad_port") scores.SetInput(0, gate.output(3));
    if (how == "cycle") gate.AddControlInput(scores);
    if (how == "dangling") gate.Remove();
    if (how == "lost_fetch") scores.Remove();
    if (how == "wrong_type") scores.SetInput(0, Builder(gate).Ints({1}));
    if (how == "wrong_arity") gate.SetInputs({gate.input(0), gate.input(0)});
    if (how == "unknown_op") gate.Mutate("NoSuchOp", {gate.input(0)});
    if (how == "endless_rule") match::ApplyRules(graph, context, {kEndless});
    if (how == "wrong_elements") Tensor::Scalar(1).values<float>();
    if (how == "model_edit") Model().AddFunction("f");
  }
};

// Edits that leave a graph which loads. The node `out` is the fetch.
void Mislead(Graph graph, std::string_view how) {
  const Node out = graph.Find("out");
  if (how == "bypass") graph.Replace(out, out.input(0));
  if (how == "rsqrt") graph.Replace(out, Builder(out).Op("Rsqrt", out.inputs()));
  if (how == "renew") graph.Replace(out, Builder(out).Copy(out, out.inputs()));
  if (how == "lower_case") out.SetAttr("padding", Attr::String("same"));
  if (how == "hurry") out.RemoveControlInput(out.control_inputs()[0]);
  if (how == "reverse") out.Mutate("ReverseV2", {out.input(0), Builder(out).Ints({})});
}

struct Misleading {
  static constexpr auto kName = "misleading";
  static constexpr auto kSummary = "Changes the fetch `out` in a way that only the verifier sees.";

  std::string_view how = "";
  void Describe(Options& options) { options.Add("how", how, "The change."); }
  void Run(Graph graph, Context /*context*/) const {
    if (!graph.is_function()) Mislead(graph, how);
  }
};

struct GivesUpEffects : Misleading {
  static constexpr auto kName = "gives_up_effects";
  static constexpr GivesUp kGivesUp = {GRAPNEL_GIVES_UP_EFFECTS, "its effects"};
};

struct GivesUpAll : Misleading {
  static constexpr auto kName = "gives_up_all";
  static constexpr auto kGivesUp = "whatever it likes";
};

struct Restless {
  static constexpr auto kName = "restless";
  static constexpr auto kSummary = "Makes a different edit every time.";

  void Run(Graph graph, Context /*context*/) const {
    for (const Node node : graph.Nodes()) node.SetAttr("_process", Attr::Int(getpid()));
  }
};

constexpr OpSignature kFaultyOp{
    "Faulty(x: T) -> (y: T) {T: type, shapes: string = \"\", cost: string = \"\"}"};
constexpr ShapeRule kShapeRules[] = {
    {"Faulty", [](ShapeCall call) { Misbehave(call.attr("shapes").string()); }}};
constexpr CostRule kCostRules[] = {{"Faulty", [](CostCall call) -> std::optional<Work> {
                                      Misbehave(call.attr("cost").string());
                                      return std::nullopt;
                                    }}};
constexpr ShapeFunctions kShapes{"fault.shapes", "Goes wrong as the node says.", kShapeRules};
constexpr CostHandler kCosts{"fault.costs", "Goes wrong as the node says.", kCostRules};

}  // namespace

GRAPNEL_PLUGIN("faults", "1.0", Fault, Misleading, GivesUpEffects, GivesUpAll, Restless, kFaultyOp,
               kShapes, kCosts)
