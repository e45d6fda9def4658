// Passes that put options, findings and side files in reach of the tests.

#include <grapnel/plugin.hpp>

namespace {

using namespace grapnel;

struct Echo {
  static constexpr auto kName = "echo";
  static constexpr auto kSummary = "Says what its options are.";

  enum Mode { kFast, kExact, kSmall };
  Mode mode = kExact;
  std::vector<Mode> modes = {kSmall};
  std::vector<int64_t> sizes = {1, 2};
  std::vector<double> rates;
  std::vector<std::string_view> ops = {"Relu"};
  std::string_view table;
  std::vector<std::string_view> folders;

  void Describe(Options& options) {
    options.AddEnum("mode", mode, "An enum.", "fast exact small");
    options.AddEnum("modes", modes, "Enums.", "fast exact small");
    options.Add("sizes", sizes, "Integers.", 0, 100);
    options.Add("rates", rates, "Floats.");
    options.Add("ops", ops, "Strings.");
    options.AddPath("table", table, "A path.");
    options.AddPath("folders", folders, "Paths.");
  }

  void Run(Model /*model*/, Context context) const {
    std::string text = "mode=" + std::to_string(mode);
    for (const Mode each : modes) text += " modes=" + std::to_string(each);
    for (const int64_t size : sizes) text += " sizes=" + std::to_string(size);
    for (const double rate : rates) text += " rates=" + std::to_string(rate);
    for (const std::string_view op : ops) text.append(" ops=").append(op);
    text.append(" table=").append(table);
    for (const std::string_view folder : folders) text.append(" folders=").append(folder);
    context.Remark({}, text);
  }
};

struct Complain {
  static constexpr auto kName = "complain";
  static constexpr auto kSummary = "Reports notes, and then one finding on each Neg.";

  int64_t severity = GRAPNEL_SEVERITY_WARNING;
  int64_t notes = 0;

  void Describe(Options& options) {
    options.Add("severity", severity, "Of the findings.");
    options.Add("notes", notes, "How many come first.");
  }

  void Run(Graph graph, Context context) const {
    for (int64_t i = 0; i < notes; ++i)
      context.Report(Severity::kNote, "count", {}, std::to_string(i));
    for (const Node node : graph.NodesWithOp("Neg"))
      context.Report(static_cast<Severity>(severity), "negative", node, "it is negative");
  }
};

struct Attach {
  static constexpr auto kName = "attach";
  static constexpr auto kSummary = "Makes a side file.";

  std::string_view name = "engine.bin";
  std::string_view content = "engine";
  bool keep = true;
  bool fail = false;

  void Describe(Options& options) {
    options.Add("name", name, "Of the file.");
    options.Add("content", content, "Of the file.");
    options.Add("keep", keep, "Whether the trial is kept.");
    options.Add("fail", fail, "Whether it then fails.");
  }

  void Run(Graph /*graph*/, Context context) const {
    Trial trial;
    context.SetSideFile(name, content);
    if (keep) trial.Keep();
    if (fail) context.Fail("as it was told to");
  }
};

struct AddFunction {
  static constexpr auto kName = "add_function";
  static constexpr auto kSummary = "Turns each Cumsum into a call of an identity.";
  static constexpr auto kGivesUp = "the sums";

  void Run(Model model, Context /*context*/) const {
    for (const Node node : model.main().NodesWithOp("Cumsum")) {
      const Graph function = model.AddFunction("identity");
      const Attr type = node.attr("T");
      const Node x = function.Add("x", "_Arg", {}, {{"T", type}, {"index", Attr::Int(0)}});
      function.Add("y", "_Retval", {x}, {{"index", Attr::Int(0)}});
      node.Mutate("PartitionedCall", {node.input(0)},
                  {{"f", Attr::Function(function.name())}, {"Tout", Attr::Types({type.type()})}});
    }
  }
};

struct Survey {
  static constexpr auto kName = "survey";
  static constexpr auto kSummary = "Says the memory limit, and the shape that each Neg gives.";

  void Run(Graph graph, Context context) const {
    context.Remark({}, "limit " + std::to_string(context.memory_limit()));
    for (const Node node : graph.NodesWithOp("Neg")) {
      std::string text = "shape";
      for (const int64_t size : node.output().shape().sizes()) text += " " + std::to_string(size);
      context.Remark(node, text);
    }
  }
};

}  // namespace

GRAPNEL_PLUGIN("shipping", "1.0", Echo, Complain, Attach, AddFunction, Survey)
