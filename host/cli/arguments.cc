#include "host/cli/arguments.h"

#include <CLI/CLI.hpp>

#include "host/registry/registry.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

// A flag that may be repeated, and takes one word each time, so that it never swallows an operand.
CLI::Option* AddList(CLI::App& app, const char* flag, std::vector<std::string>& list,
                     const char* type, const char* help) {
  return app.add_option(flag, list, help)->type_name(type)->allow_extra_args(false);
}

CLI::Option* AddNames(CLI::App& app, const char* flag, std::vector<std::string>& list,
                      const char* help) {
  return AddList(app, flag, list, "NAME,...", help)->delimiter(',');
}

void AddPluginFlags(CLI::App& app, Arguments& a) {
  AddList(app, "--plugins", a.plugins, "DIR", "Also load the plugins in this folder");
  app.add_flag("--in-process", a.in_process,
               "Never run a plugin in a child process, for a debugger");
}

void AddModelFlags(CLI::App& app, Arguments& a) {
  Interface& interface = a.load.interface;
  AddNames(app, "--fetch", interface.fetches, "The results, as name or name:1");
  AddNames(app, "--feed", interface.feeds, "Tensors that will be fed");
  AddNames(app, "--keep", interface.keeps, "Other nodes to keep as they are");
  AddList(app, "--shape", interface.shapes, "NAME=1,224,224,3", "Fix the shape of an input");
  AddList(app, "--constant", interface.constants, "NAME=VALUE", "Fix the value of an input");
  AddNames(app, "--signature", a.load.signatures, "Keep only these signatures");
  AddNames(app, "--tags", a.load.tags, "Keep only the MetaGraph with these tags");
  app.add_option("--device", a.device, "The device that costs are for")->type_name("NAME|FILE");
  app.add_option("--pipeline", a.pipeline, "Take the cost handlers and devices of this pipeline")
      ->type_name("NAME|FILE");
  AddPluginFlags(app, a);
}

void AddCheckFlag(CLI::App& app, Arguments& a) {
  app.add_option("--check", a.check, "Which steps have their values checked; dropped-in unless set")
      ->type_name("none|dropped-in|all")
      ->check(CLI::IsMember({"none", "dropped-in", "all"}).description(""));
}

void AddInputsFlag(CLI::App& app, Arguments& a, const char* help) {
  app.add_option("--inputs", a.inputs, help)->type_name("X.npz");
}

CLI::Option* AddToleranceFlag(CLI::App& app, Arguments& a) {
  return app
      .add_option("--tolerance", a.tolerance,
                  "Of a float result's largest value; unless set 3e-4, or more for 16 bits")
      ->type_name("SHARE")
      ->check(CLI::NonNegativeNumber.description(""));
}

CLI::Option* AddWithout(CLI::App& app, Arguments& a) {
  return AddNames(app, "--without", a.without, "Leave these passes out of the pipeline");
}

CLI::Option* AddSettings(CLI::App& app, Arguments& a) {
  return AddList(app, "--set", a.settings, "PASS.OPTION=VALUE", "Set an option of a pass");
}

void AddRunFlags(CLI::App& app, Arguments& a) {
  AddModelFlags(app, a);
  app.get_option("--pipeline")
      ->description("default, cpu, serving, small, memory, data, or your own");
  AddCheckFlag(app, a);
  AddNames(app, "--passes", a.passes, "Run these passes once each")->excludes("--pipeline");
  AddWithout(app, a);
  AddSettings(app, a);
  app.add_option("--memory-limit", a.memory_limit, "For the memory passes, such as 2GiB")
      ->type_name("SIZE");
  app.add_option("--max-error", a.max_error, "For `small`: the most that a result may change by")
      ->type_name("SHARE");
  AddList(app, "--rename", a.load.interface.renames, "OLD=NEW",
          "What OUT calls a key or a tensor: its key in a SavedModel, its node in a GraphDef");
  app.add_option("--batch", a.batch, "Give the inputs this batch size; -1 leaves it open")
      ->type_name("N|-1");
  app.add_flag("--clear-devices", a.clears_devices, "Pin no node to a device");
  app.add_flag("--trainable", a.is_trainable,
               "Keep the gradients of a graph without variables too");
  app.add_option("--checkpoint", a.load.checkpoint,
                 "Values for the variables: a checkpoint's prefix, folder, index or shard")
      ->type_name("PATH");
}

CLI::App& AddCommand(CLI::App& parent, Arguments& a, const char* name, Command command,
                     const char* summary, const char* examples) {
  CLI::App& app = *parent.add_subcommand(name, summary);
  app.footer(Concat("Examples:\n", examples))->callback([&a, command] { a.command = command; });
  return app;
}

void AddInput(CLI::App& app, Arguments& a) {
  app.add_option("IN", a.input, "A GraphDef, a MetaGraphDef, a SavedModel or a serialized dataset")
      ->required()
      ->type_name("");
}

void AddOutput(CLI::App& app, Arguments& a, const char* help) {
  app.add_option("-o,--output", a.output, help)->required()->type_name("OUT");
}

void AddFollowLinks(CLI::App& app, Arguments& a) {
  app.add_flag("--follow-links", a.load.follows_links,
               "Copy the assets that link out of a SavedModel's folder");
}

void AddOptimize(CLI::App& root, Arguments& a) {
  CLI::App& app = AddCommand(
      root, a, "optimize", Optimize, "Run a pipeline of passes over a model",
      "  grapnel optimize model.pb -o small.pb --fetch logits\n"
      "  grapnel optimize saved_model -o served --pipeline serving --report report.html\n"
      "  grapnel optimize saved_model -o frozen.pb\n"
      "  grapnel optimize model.pb -o served/saved_model.pb --fetch out --batch -1 --rename out=y\n"
      "  grapnel optimize train.pb -o fits.pb --pipeline memory --memory-limit 2GiB");
  AddInput(app, a);
  AddOutput(app, a, "Of IN's kind; .pbtxt asks for text, and .pb freezes a SavedModel");
  AddFollowLinks(app, a);
  AddRunFlags(app, a);
  AddList(app, "--report", a.reports, "FILE", "Write a report, as .json or .html");
  app.add_flag("--verify", a.verify, "Write OUT only if it gives the same results as IN");
  AddInputsFlag(app, a, "Inputs to try the model on; seeded ones unless given");
  AddToleranceFlag(app, a)->needs("--verify");
  app.add_option("--candidates", a.candidates,
                 "Write the forms that `python -m grapnel tune` times")
      ->type_name("DIR");
  app.add_flag("-q,--quiet", a.quiet, "Print only warnings and errors");
  AddNames(app, "--explain", a.explained, "Print what the passes said about these nodes");
  AddList(app, "--dump-after", a.dump_after, "PASS|all", "Write the graph after each run of a pass")
      ->delimiter(',');
  app.add_option("--dump-dir", a.dump_folder, "Where dumps go; OUT.dumps unless given")
      ->type_name("DIR");
  app.add_option("--bisect", a.bisect, "Run only the first N passes, and list them all")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber.description(""));
  app.add_option("--reproducer", a.reproducer,
                 "Where a failed step is saved; a temporary folder unless given")
      ->type_name("DIR");
}

void AddEvaluations(CLI::App& root, Arguments& a) {
  CLI::App& run = AddCommand(root, a, "run", RunModel, "Evaluate a model, without TensorFlow",
                             "  grapnel run model.pb --inputs x.npz -o y.npz --fetch logits");
  AddInput(run, a);
  AddOutput(run, a, "The results, as a .npz file");
  AddInputsFlag(run, a, "Arrays, by the names of tensors or a signature's keys");

  CLI::App& verify =
      AddCommand(root, a, "verify", Verify, "Find out whether two models give the same results",
                 "  grapnel verify model.pb small.pb --fetch logits\n"
                 "  grapnel verify saved_model frozen.pb --inputs x.npz");
  verify.add_option("MODELS", a.operands, "Two models, of any kinds")
      ->required()
      ->expected(2)
      ->type_name("");
  AddInputsFlag(verify, a, "Inputs to try them on; seeded ones unless given");
  AddToleranceFlag(verify, a);

  for (CLI::App* app : {&run, &verify}) {
    AddModelFlags(*app, a);
    for (const char* flag : {"--keep", "--device", "--pipeline"})
      app->remove_option(app->get_option(flag));
    app->add_option("--checkpoint", a.load.checkpoint, "The variables of a .meta file")
        ->type_name("PREFIX");
    app->add_flag("--json", a.json, "Print it as JSON");
  }
}

void AddCheck(CLI::App& root, Arguments& a) {
  CLI::App& app = AddCommand(
      root, a, "check", Check,
      "Run a pipeline and the lint, hold the result to budgets, write nothing",
      "  grapnel check model.pb --fetch logits --pipeline cpu --max-flops 1e9 --max-size 20MiB\n"
      "  grapnel check saved_model --pipeline serving --fail-on warning --json");
  AddInput(app, a);
  AddRunFlags(app, a);
  AddInputsFlag(app, a, "For `small`: inputs to try the model on; seeded ones unless given");
  app.add_option("--max-flops", a.max_flops, "The most operations of one run")->type_name("N");
  app.add_option("--max-size", a.max_size, "The most bytes on disk")->type_name("SIZE");
  app.add_option("--max-memory", a.max_memory, "The highest predicted peak")->type_name("SIZE");
  app.add_option("--max-seconds", a.max_seconds, "The longest predicted run")->type_name("S");
  app.add_option("--fail-on", a.fail_on, "The least severity that fails; error unless given")
      ->type_name("note|warning|error")
      ->check(CLI::IsMember({"note", "warning", "error"}).description(""));
  app.add_flag("--json", a.json, "Print it as JSON");
}

void AddPipelines(CLI::App& root, Arguments& a) {
  CLI::App& app = AddCommand(root, a, "pipelines", Pipelines,
                             "List the pipelines, or print one with all its steps",
                             "  grapnel pipelines\n  grapnel pipelines cpu --without fold_padding");
  CLI::Option* name =
      app.add_option("NAME", a.pipeline, "A pipeline's name or file")->type_name("");
  AddWithout(app, a)->needs(name);
  AddSettings(app, a)->needs(name);
  AddPluginFlags(app, a);
  app.add_flag("--json", a.json, "Print it as JSON");
}

void AddDevices(CLI::App& root, Arguments& a) {
  CLI::App& app = AddCommand(root, a, "devices", Devices, "List the devices, or print one as JSON",
                             "  grapnel devices\n  grapnel devices nvidia-t4 > ours.json");
  app.add_option("NAME", a.device, "A device's name or file")->type_name("");
  AddPluginFlags(app, a);
}

CLI::Option* AddDotFlags(CLI::App& app, Arguments& a, const char* help) {
  CLI::Option* dot = app.add_flag("--dot", a.dot, help);
  app.add_option("--max-nodes", a.max_nodes, "The most nodes to draw; 500 unless set")
      ->type_name("N")
      ->check(CLI::PositiveNumber.description(""))
      ->needs(dot);
  return dot;
}

void AddAnalyses(CLI::App& root, Arguments& a) {
  CLI::App& cost =
      AddCommand(root, a, "cost", Cost, "Predict time, operations and peak memory",
                 "  grapnel cost model.pb --shape x=8,224,224,3 --device nvidia-t4\n"
                 "  grapnel cost saved_model --signature serving_default --trace run.json");
  AddInput(cost, a);
  AddModelFlags(cost, a);
  cost.add_flag("--json", a.json, "Print every node, as JSON");
  cost.add_option("--trace", a.trace, "Write the simulated run for Perfetto")->type_name("FILE");
  AddList(cost, "--report", a.reports, "FILE.html", "Write a page, with time by name scope");
  cost.add_option("--top", a.top, "Rows in each table")
      ->type_name("N")
      ->check(CLI::PositiveNumber.description(""));

  CLI::App& calibrate =
      AddCommand(root, a, "calibrate", Calibrate, "Fit a device file to recorded profiles",
                 "  grapnel calibrate --run a.pb a.profile --run b.pb b.profile -o ours.json");
  calibrate.add_option("--run", a.operands, "A graph, and the RunMetadata of one run of it")
      ->required()
      ->type_size(2)
      ->type_name("GRAPH PROFILE")
      ->allow_extra_args(false);
  AddOutput(calibrate, a, "The device file to write");
  AddModelFlags(calibrate, a);

  CLI::App& inspect =
      AddCommand(root, a, "inspect", Inspect, "Show inputs, outputs, signatures, ops and weights",
                 "  grapnel inspect saved_model\n  grapnel inspect model.pb --listing");
  AddInput(inspect, a);
  AddModelFlags(inspect, a);
  inspect.add_flag("--json", a.json, "Print it as JSON");
  inspect.add_flag("--listing", a.listing, "Print every node, one to a line")->excludes("--json");
  AddDotFlags(inspect, a, "Print it for Graphviz, coloured by time")
      ->excludes("--json", "--listing");

  CLI::App& convert = AddCommand(root, a, "convert", Convert, "Turn binary into text and back",
                                 "  grapnel convert model.pb -o model.pbtxt\n  grapnel convert "
                                 "saved_model -o copy/saved_model.pbtxt");
  AddInput(convert, a);
  AddOutput(convert, a, "Text if it ends in .pbtxt");
  AddFollowLinks(convert, a);
  AddPluginFlags(convert, a);

  CLI::App& diff =
      AddCommand(root, a, "diff", Diff, "List the nodes that differ between two models",
                 "  grapnel diff model.pb small.pb");
  diff.add_option("MODELS", a.operands, "Before and after")->required()->expected(2)->type_name("");
  AddNames(diff, "--tags", a.load.tags, "Compare the MetaGraphs with these tags");
  AddDotFlags(diff, a, "Print it for Graphviz, coloured by change");
  AddPluginFlags(diff, a);
}

void AddPluginCommands(CLI::App& root, Arguments& a) {
  CLI::App& plugins = AddCommand(root, a, "plugins", Plugins,
                                 "List every pass and handler, its options and its file",
                                 "  grapnel plugins --plugins ./our-passes");
  AddPluginFlags(plugins, a);
  plugins.add_flag("--json", a.json, "Print it as JSON");

  CLI::App& plugin = *root.add_subcommand("plugin", "Start, check and test a plugin of your own")
                          ->require_subcommand(1);
  CLI::App& scaffold =
      AddCommand(plugin, a, "new", PluginNew, "Write a project that builds and tests itself",
                 "  grapnel plugin new acme");
  scaffold.add_option("NAME", a.input, "The plugin's name, and the folder to make")
      ->required()
      ->type_name("");

  CLI::App& check = AddCommand(plugin, a, "check", PluginCheck,
                               "Check a plugin's ABI, its descriptors and its passes",
                               "  grapnel plugin check build/acme.so model.pb");
  check.add_option("FILE", a.input, "The library")->required()->type_name("");
  check
      .add_option("GRAPH", a.operands, "Models to try its passes on; a small example unless given")
      ->type_name("");
  AddPluginFlags(check, a);

  CLI::App& test = AddCommand(plugin, a, "test", PluginTest, "Run test cases that are text graphs",
                              "  grapnel plugin test cases --plugins build");
  test.add_option("CASES", a.operands, "Folders or files")->required()->type_name("");
  test.add_flag("--update", a.update, "Write the .expected files");
  AddCheckFlag(test, a);
  AddPluginFlags(test, a);
}

// For the first word that nothing took: the nearest command or flag.
std::string Hint(const CLI::App& app) {
  if (!app.get_subcommands().empty()) return Hint(*app.get_subcommands().front());
  std::vector<std::string> known;
  for (const CLI::App* command : app.get_subcommands(nullptr)) known.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
  const std::vector<std::string> unused = app.remaining();
  const std::string hint =
      unused.empty() ? "" : DidYouMean(unused.front(), {known.begin(), known.end()});
  return hint.empty() ? "; see --help" : hint;
}

}  // namespace

absl::StatusOr<Arguments> ParseCommandLine(int count, const char* const* words) {
  Arguments arguments;
  CLI::App root("Optimizes TensorFlow graphs and predicts their cost, without TensorFlow.",
                "grapnel");
  root.set_version_flag("--version", Concat("grapnel " GRAPNEL_VERSION " (plugin ABI ",
                                            AbiName(GRAPNEL_ABI_CURRENT), ")"));
  root.get_formatter()->column_width(32);
  root.require_subcommand(1);
  AddOptimize(root, arguments);
  // Declaring the other commands takes as long as all the passes over a small model.
  if (count < 2 || std::string_view(words[1]) != "optimize") {
    AddEvaluations(root, arguments);
    AddCheck(root, arguments);
    AddAnalyses(root, arguments);
    AddPipelines(root, arguments);
    AddDevices(root, arguments);
    AddPluginCommands(root, arguments);
  }
  root.footer(
      "Examples:\n  grapnel inspect model.pb\n  grapnel optimize model.pb -o small.pb --fetch "
      "logits\n  grapnel cost small.pb");
  try {
    root.parse(count, words);
  } catch (const CLI::Success& request) {
    root.exit(request);
    return Arguments();
  } catch (const CLI::ParseError& error) {
    return UsageError(error.what(), Hint(root));
  }
  return arguments;
}

absl::StatusOr<Arguments> ParseCaseFlags(const std::string& flags) {
  Arguments arguments;
  CLI::App app;
  AddRunFlags(app, arguments);
  try {
    app.parse(flags);
  } catch (const CLI::ParseError& error) {
    return UsageError("flags: ", error.what());
  }
  return arguments;
}

}  // namespace grapnel::host
